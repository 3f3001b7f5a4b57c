//go:build linux

package survey

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/gather"
	"github.com/jobcrash/jobcrash/internal/layout"
)

// The nodes need share no folder, so their items come through srun's output. That
// keeps a line whole if it has under 1024 bytes. Each is the node, a word and its argument.
const (
	wordBegin = "begin" // of the item
	wordData  = "data"  // in base64
	wordEnd   = "end"
	lineData  = 540
)

type lines struct {
	*bufio.Writer
	node string
}

func (l lines) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; rest = rest[min(len(rest), lineData):] {
		if _, err := fmt.Fprintln(l.Writer, l.node, wordData, base64.StdEncoding.EncodeToString(rest[:min(len(rest), lineData)])); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func sender(out io.Writer) Put {
	l := lines{bufio.NewWriter(out), layout.Clean(gather.Hostname())}
	return func(item archive.Item, fill func(io.Writer) error) error {
		fmt.Fprintln(l.Writer, l.node, wordBegin, item)
		if err := fill(l); err != nil {
			return err
		}
		fmt.Fprintln(l.Writer, l.node, wordEnd, item)
		return l.Flush()
	}
}

// receive puts each item that comes whole, and counts them. It passes over any
// other line, such as a site's TaskProlog prints.
func receive(in io.Reader, put Put) (items int, err error) {
	type transfer struct {
		*io.PipeWriter
		done chan error
	}
	open := map[string]transfer{}
	finish := func(node string, cause error) error {
		t := open[node]
		delete(open, node)
		t.CloseWithError(cause)
		return <-t.done
	}
	scanner := bufio.NewScanner(in)
	for scanner.Scan() {
		words := strings.Fields(scanner.Text())
		if len(words) != 3 {
			continue
		}
		if _, isOpen := open[words[0]]; isOpen && words[1] == wordBegin {
			_ = finish(words[0], io.ErrUnexpectedEOF) // the node gave that one up
		}
		switch t, isOpen := open[words[0]]; {
		case words[1] == wordBegin && archive.Item(words[2]).Valid():
			r, w := io.Pipe()
			t = transfer{w, make(chan error)}
			open[words[0]] = t
			go func() {
				err := put(archive.Item(words[2]), func(out io.Writer) error {
					_, err := io.Copy(out, r)
					return err
				})
				r.Close() // a binary that another node has sent is not read
				t.done <- err
			}()
		case words[1] == wordData && isOpen:
			data, _ := base64.StdEncoding.DecodeString(words[2]) // the archive's digests show damage
			_, _ = t.Write(data)                                 // put reports it
		case words[1] == wordEnd && isOpen:
			items, err = items+1, cmp.Or(err, finish(words[0], nil))
		}
	}
	for node := range open {
		_ = finish(node, io.ErrUnexpectedEOF) // a reader names what is missing
	}
	return items, cmp.Or(err, scanner.Err())
}
