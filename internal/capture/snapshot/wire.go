//go:build linux

package snapshot

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

// The nodes need share no folder, so their items come through srun's output. That
// keeps a line whole if it has under 1024 bytes. Each is the node, a word and its argument.
// A binary is offered first. The answer goes to all nodes as srun's input, and names the
// item and the one node that is to send it.
const (
	wordOffer = "offer" // of the item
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

// padding ends a node's output. Once that is closed, slurmstepd sends the 4 KiB that
// it still holds without regard to lines, and they would mix with another node's.
func padding() string { return strings.Repeat("\n", 8<<10) }

func sender(node string, answers io.Reader, out io.Writer) Put {
	l, scanner, senders := lines{bufio.NewWriter(out), node}, bufio.NewScanner(answers), map[archive.Item]string{}
	return func(item archive.Item, fill func(io.Writer) error) error {
		if item.Kind() == archive.KindFile {
			fmt.Fprintln(l.Writer, l.node, wordOffer, item)
			if err := l.Flush(); err != nil {
				return err
			}
			for senders[item] == "" && scanner.Scan() {
				answered, chosen, _ := strings.Cut(scanner.Text(), " ")
				senders[archive.Item(answered)] = chosen
			}
			if senders[item] != node {
				return nil
			}
		}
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
func receive(in io.Reader, answers io.Writer, put Put) (items int, err error) {
	type transfer struct {
		*io.PipeWriter
		done chan error
	}
	open, offered := map[string]transfer{}, map[string]bool{}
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
		case words[1] == wordOffer && !offered[words[2]]:
			offered[words[2]] = true
			go fmt.Fprintln(answers, words[2], words[0]) // srun may want its output read first
		case words[1] == wordBegin && archive.Item(words[2]).Valid():
			r, w := io.Pipe()
			t = transfer{w, make(chan error)}
			open[words[0]] = t
			go func() {
				err := put(archive.Item(words[2]), func(out io.Writer) error {
					_, err := io.Copy(out, r)
					return err
				})
				r.Close() // after an error, the rest is not read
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
