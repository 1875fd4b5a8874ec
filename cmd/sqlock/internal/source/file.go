// Package source finds and reads a project's files by sqlc's rules.
package source

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sort"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

// MaxSize is the largest file that is read.
const MaxSize = 32 << 20

// A File is text whose lines end in \n alone.
type File struct {
	Path string
	Text string

	lineEnds []int
}

// New returns a file with the given text.
func New(path, text string) *File {
	f := &File{Path: path, Text: strings.ReplaceAll(text, "\r\n", "\n")}
	f.lineEnds = make([]int, 0, strings.Count(f.Text, "\n"))
	for i := range len(f.Text) {
		if f.Text[i] == '\n' {
			f.lineEnds = append(f.lineEnds, i)
		}
	}
	return f
}

// FromLine returns the text from the start of a line on. Lines count from 1.
func (f *File) FromLine(line int) string {
	if line <= 1 {
		return f.Text
	}
	return f.Text[f.lineEnds[line-2]+1:]
}

// Read reads a file of at most MaxSize.
func Read(path string) (*File, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return New(path, string(text)), nil
}

// ReadText returns a file of at most MaxSize as UTF-8, with its own line ends.
func ReadText(path string) ([]byte, error) {
	whole := problem.Position{File: path}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(whole, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, unreadable(whole, err)
	}
	if len(data) > MaxSize {
		return nil, problem.At(whole, "the file is larger than %d MiB", MaxSize>>20).Fix("split it, or move its data rows to a file that sqlc does not read")
	}
	return Decode(data), nil
}

// Decode follows and removes a byte order mark, as Windows writes before UTF-8 and UTF-16.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // What is invalid is replaced, and is no error.
	return text
}

func unreadable(at problem.Position, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return problem.At(at, "cannot be read: %v", err).Fix("check the path and its permissions")
}

// At returns the position of a byte offset.
func (f *File) At(offset int) problem.Position {
	return problem.Position{File: f.Path, Line: sort.SearchInts(f.lineEnds, offset) + 1}
}

// NoBreakSpace is what a web page leaves in copied text. It looks like a space, and no parser takes it for one.
const NoBreakSpace = "\u00a0"

// Line returns the text of a line, or "" if the file has no such line. Lines count from 1.
func (f *File) Line(n int) string {
	for line := range strings.Lines(f.Text) {
		if n--; n == 0 {
			return line
		}
	}
	return ""
}
