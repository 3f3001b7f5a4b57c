package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

const maxFileSize Size = 1 << 20

// Load reads and checks the file at path, and reports every mistake at once, a
// line each. An unknown key is only a warning, so that an older binary survives
// a newer file.
func Load(path string) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	doc, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	c := Default()
	c.Path = path
	l := loader{config: c, keys: c.keys(), doc: doc, seen: map[string]entry{}}
	l.loadTable(doc.root, "")
	if len(l.mistakes) == 0 {
		l.checkTogether()
	}
	if len(l.mistakes) > 0 {
		// A misspelt key is the usual reason for a missing one.
		return nil, errors.New(strings.Join(append(l.mistakes, c.Warnings...), "\n"))
	}
	return c, nil
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: the configuration %w; create it, or name another with --config or JOBCRASH_CONFIG", path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(maxFileSize)+1))
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	if Size(len(data)) > maxFileSize {
		return nil, fmt.Errorf("%s: the file is over %v; check that it is the configuration", path, maxFileSize)
	}
	return data, nil
}

// loader fills a Config from a document.
type loader struct {
	config   *Config
	keys     []key
	doc      *document
	seen     map[string]entry // by lower-case name
	mistakes []string
}

func (l *loader) loadTable(table map[string]any, prefix string) {
	for _, e := range l.doc.entries(table, prefix) {
		name := strings.ToLower(e.name)
		if i := slices.IndexFunc(l.keys, func(k key) bool { return k.name == name }); i >= 0 {
			l.loadKey(l.keys[i], e)
			continue
		}
		members, isTable := e.value.(map[string]any)
		switch {
		case !slices.ContainsFunc(l.keys, func(k key) bool { return strings.HasPrefix(k.name, name+".") }):
			l.config.Warnings = append(l.config.Warnings, l.at(e, "unknown key, ignored"+suggest(name, isTable, l.keys)))
		case isTable:
			l.loadTable(members, e.name+".")
		default:
			l.refuse(e, fmt.Sprintf("%s is not a table; write [%s] once, with its keys on the lines below", show(e.value), name))
		}
	}
}

func (l *loader) loadKey(k key, e entry) {
	if first, ok := l.seen[k.name]; ok {
		l.refuse(e, fmt.Sprintf("already set on line %d as %s; keep one of the two", first.line, first.name))
		return
	}
	l.seen[k.name] = e
	if err := k.set(e.value); err != nil {
		l.refuse(e, err.Error())
	}
}

// checkTogether applies the rules that span keys.
func (l *loader) checkTogether() {
	c := l.config
	switch location, _ := ParseLocation(c.Store); {
	case c.Store == "" && c.Gateway.URL == "":
		l.mistakes = append(l.mistakes, fmt.Sprintf("%s: store: not set; above the first [table], %s", c.Path, storeHint))
	case location.Bucket != "" && c.S3.Endpoint == "":
		l.refuse(l.seen["store"], `an s3:// store needs s3.endpoint; under [s3], write endpoint = "https://s3.example.org"`)
	}
	if command := c.Notify.Command; len(command) > 0 {
		if err := check("path", command[0]); err != nil {
			l.refuse(l.seen["notify.command"], err.Error())
		}
	}
	if c.S3.InstanceRole && c.S3.CredentialsFile != "" {
		l.refuse(l.seen["s3.instance_role"], "s3.credentials_file is set too; keep one of the two")
	}
	if c.S3.KMSKey != "" && c.S3.Encryption != "sse-kms" {
		l.refuse(l.seen["s3.kms_key"], `it has no effect without encryption = "sse-kms"; add that, or remove the key`)
	}
	for _, k := range l.keys {
		if count, ok := k.field.(*int); ok && *count == 0 && strings.HasPrefix(k.name, "gateway.") {
			l.refuse(l.seen[k.name], "0 would let no request through; write 1 or more")
		}
	}
}

func (l *loader) refuse(e entry, problem string) {
	l.mistakes = append(l.mistakes, l.at(e, problem))
}

func (l *loader) at(e entry, problem string) string {
	name := e.name
	if !IsName(name) {
		name = show(name)
	}
	return fmt.Sprintf("%s:%d: %s: %s", l.config.Path, e.line, name, problem)
}
