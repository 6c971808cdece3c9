package spill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// File is a temporary file that only the user can read. The system frees it however the process ends.
type File struct {
	file *os.File
	size int64
}

// FileError is a failure of a temporary file, such as a full disk.
type FileError struct{ cause error }

func (e *FileError) Error() string {
	return fmt.Sprintf("cannot use a temporary file in %s: %v; set %s to a folder with room for all the input", os.TempDir(), e.cause, folderVariable)
}

func (e *FileError) Unwrap() error { return e.cause }

// explain leaves out the file's name, under which the user would find nothing.
func explain(err error) error {
	if err == nil {
		return nil
	}
	if ofPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = ofPath.Err
	}
	return &FileError{err}
}

// NewFile creates an empty file in the folder for temporary files.
func NewFile() (*File, error) {
	file, err := createTemporary()
	if err != nil {
		return nil, explain(err)
	}
	return &File{file: file}, nil
}

// Write appends to the file.
func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	f.size += int64(n)
	return n, explain(err)
}

// ReadAt reads what has been written. To read beyond that is an error.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	return n, explain(err)
}

// Size returns how much has been written.
func (f *File) Size() int64 { return f.size }

// Close frees the file. Nothing in it is wanted any more, so there is no error to tell.
func (f *File) Close() { _ = f.file.Close() }
