package config

import (
	"fmt"
	"path"
	"strings"
)

// Location is the store key, taken apart. Either Bucket or Dir is set.
type Location struct {
	Bucket string
	Prefix string // empty, or ending in a slash
	Dir    string
}

// ParseLocation reads s3://bucket/prefix or file:///dir.
func ParseLocation(text string) (Location, error) {
	if text == "" { // as a file for the gateway's users may leave it
		return Location{}, fmt.Errorf("store: not set, and the gateway only reads; above the first [table], %s", storeHint)
	}
	scheme, rest, _ := strings.Cut(text, "://")
	switch strings.ToLower(scheme) {
	case "file":
		if !path.IsAbs(rest) {
			return Location{}, fmt.Errorf(`%s has no absolute path; write three slashes, as in "file:///shared/jobcrash"`, show(text))
		}
		return Location{Dir: path.Clean(rest)}, nil
	case "s3":
		rest = strings.TrimRight(rest, "/")
		for name := range strings.SplitSeq(rest, "/") {
			if !IsName(name) {
				return Location{}, fmt.Errorf(`%s has a bad bucket or prefix; write "s3://bucket/prefix" with only letters, digits and . _ + - between single slashes`, show(text))
			}
		}
		bucket, prefix, _ := strings.Cut(rest+"/", "/")
		return Location{Bucket: bucket, Prefix: prefix}, nil
	}
	return Location{}, fmt.Errorf("%s is not a store; %s", show(text), storeHint)
}

const storeHint = `write store = "s3://bucket/prefix" or store = "file:///shared/jobcrash"`
