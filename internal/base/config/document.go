package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// entry is a key or table as the file has it.
type entry struct {
	name  string // with its table, in the file's letter case
	line  int
	value any
}

// document is a parsed file.
type document struct {
	root  map[string]any
	lines map[string]int // by entry name
}

func parse(path string, data []byte) (*document, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s: the file is not UTF-8 text; save it as UTF-8", path)
	}
	doc := new(document)
	if err := toml.Unmarshal(data, &doc.root); err != nil {
		return nil, syntaxError(path, data, err)
	}
	doc.lines = keyLines(data)
	return doc, nil
}

// entries returns the members of a table in the order of the file.
func (d *document) entries(table map[string]any, prefix string) []entry {
	var entries []entry
	for name, value := range table {
		entries = append(entries, entry{prefix + name, d.lines[prefix+name], value})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.name, b.name))
	})
	return entries
}

func syntaxError(path string, data []byte, err error) error {
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	line, _ := decode.Position()
	text := strings.Split(string(data), "\n")[line-1]
	where := fmt.Sprintf("%s:%d", path, line)
	if name, _, ok := strings.Cut(text, "="); ok && IsName(strings.TrimSpace(name)) {
		where += ": " + strings.TrimSpace(name)
	}
	problem := strings.TrimPrefix(decode.Error(), "toml: ")
	hint := `write each line as key = "value" or [table], with text in straight double quotes`
	switch {
	case strings.Contains(problem, "already"):
		hint = "keep one of the two"
	case strings.Contains(text, "\u00a0"):
		hint = "the line holds a no-break space; type it again with plain spaces"
	case strings.Contains(strings.TrimSuffix(text, "\r"), "\r"):
		hint = "end each line with LF or CRLF, not CR alone"
	}
	return fmt.Errorf("%s: %s; %s", where, problem, hint)
}

// keyLines finds the first line of each key and table of a valid document,
// which go-toml's decoder does not report.
func keyLines(data []byte) map[string]int {
	lines := map[string]int{}
	line, offset := 1, uint32(0)
	// record notes the node's key under prefix, and returns its members' prefix.
	var record func(node *unstable.Node, prefix string) string
	record = func(node *unstable.Node, prefix string) string {
		for parts := node.Key(); parts.Next(); {
			part := parts.Node()
			if strings.Count(prefix, ".") >= maxDepth {
				return prefix
			}
			line += bytes.Count(data[offset:part.Raw.Offset], []byte("\n"))
			offset = part.Raw.Offset
			name := prefix + string(part.Data)
			lines[name] = cmp.Or(lines[name], line)
			prefix = name + "."
		}
		if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
			for members := node.Value().Children(); members.Next(); {
				record(members.Node(), prefix)
			}
		}
		return prefix
	}

	var parser unstable.Parser
	parser.Reset(data)
	for table := ""; parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			record(node, table)
		} else {
			table = record(node, "")
		}
	}
	return lines
}

// maxDepth is the most parts that a known key has. Nothing deeper is reported.
const maxDepth = 2
