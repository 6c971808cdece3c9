package spill

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

const folderVariable = "TMP"

// createTemporary leaves the removal to Windows, where an open file cannot lose its name.
// The file has the permissions of its folder, which by default is the user's own.
func createTemporary() (*os.File, error) {
	const deleteOnClose = 0x04000000 // FILE_FLAG_DELETE_ON_CLOSE
	return os.OpenFile(filepath.Join(os.TempDir(), "reseq-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL|deleteOnClose, 0o600)
}
