//go:build !windows

package spill

import "os"

const folderVariable = "TMPDIR"

// createTemporary removes the file's name at once. The file lasts for as long as it is open.
func createTemporary() (*os.File, error) {
	file, err := os.CreateTemp("", "reseq-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close() // it is empty
		return nil, err
	}
	return file, nil
}
