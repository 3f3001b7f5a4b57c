// Package authority makes a private certificate authority, and with it the
// certificate of a server on loopback.
package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Files are PEM files that all may read.
type Files struct {
	CA, Certificate, Key string
	// Pool holds the authority alone.
	Pool *x509.CertPool
}

// New writes the files into dir, under the names that MinIO looks for.
func New(dir string) (*Files, error) {
	f := &Files{filepath.Join(dir, "ca.crt"), filepath.Join(dir, "public.crt"), filepath.Join(dir, "private.key"), x509.NewCertPool()}
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, err, os.MkdirAll(dir, 0o755)); err != nil {
		return nil, err
	}
	end := time.Now().Add(24 * time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab authority"}, NotAfter: end,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	server := &x509.Certificate{Subject: pkix.Name{CommonName: "lab server"}, NotAfter: end, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	serverDER, serverErr := x509.CreateCertificate(rand.Reader, server, ca, key.Public(), caKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	f.Pool.AppendCertsFromPEM(encode("CERTIFICATE", caDER))
	return f, errors.Join(caErr, serverErr, keyErr,
		os.WriteFile(f.CA, encode("CERTIFICATE", caDER), 0o644),
		os.WriteFile(f.Certificate, encode("CERTIFICATE", serverDER), 0o644),
		os.WriteFile(f.Key, encode("PRIVATE KEY", keyDER), 0o644))
}
