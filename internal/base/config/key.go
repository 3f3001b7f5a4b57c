package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// key is one setting, bound to its field in a Config.
type key struct {
	name  string // with its table: "s3.region"
	tag   reflect.StructTag
	field any // a pointer
}

func (c *Config) keys() []key {
	return keysOf(reflect.ValueOf(c).Elem(), "")
}

func keysOf(table reflect.Value, prefix string) []key {
	var keys []key
	for field, value := range table.Fields() {
		name, isKey := field.Tag.Lookup("toml")
		switch {
		case isKey && value.Kind() == reflect.Struct:
			keys = append(keys, keysOf(value, prefix+name+".")...)
		case isKey:
			keys = append(keys, key{prefix + name, field.Tag, value.Addr().Interface()})
		}
	}
	return keys
}

func (k key) setDefault() {
	text, ok := k.tag.Lookup("default")
	if !ok {
		return
	}
	if list, ok := k.field.(*[]string); ok {
		*list = strings.Fields(text)
	} else if flag, ok := k.field.(*bool); ok {
		*flag = text == "true"
	} else if count, ok := k.field.(*int); ok {
		*count, _ = strconv.Atoi(text) // a test checks the defaults
	} else if err := k.set(text); err != nil {
		panic(fmt.Sprintf("the default of %s: %v", k.name, err))
	}
}

// set checks and stores a value as go-toml decoded it.
func (k key) set(value any) (err error) {
	switch field := k.field.(type) {
	case *string:
		*field, err = k.text(value)
	case *[]string:
		*field, err = k.list(value)
	case *Size:
		*field, err = parseSize(value)
	case *Duration:
		*field, err = parseDuration(value)
	case *int:
		count, ok := value.(int64)
		if *field = int(count); !ok || count < 0 || count > math.MaxInt32 {
			err = fmt.Errorf("%s is not a count; write a whole number, without quotes", show(value))
		}
	case *bool:
		var ok bool
		if *field, ok = value.(bool); !ok {
			err = fmt.Errorf("%s is not a boolean; write true or false, without quotes", show(value))
		}
	default:
		err = fmt.Errorf("no parser for %T", field)
	}
	return err
}

func (k key) text(value any) (string, error) {
	text, ok := value.(string)
	if !ok {
		return "", fmt.Errorf("%s is not a string; write one value in double quotes", show(value))
	}
	text = strings.TrimSpace(text)
	if text != "" {
		return text, check(k.tag.Get("check"), text)
	}
	if k.tag.Get("default") != "" {
		return "", errors.New("the value is empty; give one, or remove the key to get the default")
	}
	return "", nil
}

func (k key) list(value any) ([]string, error) {
	items, ok := value.([]any)
	if !ok {
		return nil, fmt.Errorf(`%s is not a list; write it as ["one", "two"]`, show(value))
	}
	list := make([]string, len(items))
	for i, item := range items {
		var err error
		if list[i], err = k.text(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// show names a decoded value in a message.
func show(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("%.80q", value)
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	}
	return fmt.Sprint(value)
}
