package gateway

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// A site that names no certificate has a self-signed one beside the configuration.
// The gateway serves it, and clients trust their copy of it.
const (
	certificateName = "gateway.crt"
	keyName         = "gateway.key"
)

func beside(cfg *config.Config, name string) string {
	return filepath.Join(filepath.Dir(cfg.Path), name)
}

func certificateFiles(cfg *config.Config) (certificate, key string) {
	return cmp.Or(cfg.Gateway.CertificateFile, beside(cfg, certificateName)), cmp.Or(cfg.Gateway.KeyFile, beside(cfg, keyName))
}

// authorityFile returns what a client trusts beside the system's authorities, or "".
func authorityFile(cfg *config.Config) string {
	own := beside(cfg, certificateName)
	if _, err := os.Stat(own); cfg.Gateway.CAFile == "" && err == nil {
		return own
	}
	return cfg.Gateway.CAFile
}

// MakeCertificate writes a self-signed certificate for gateway.url and its key, and
// returns the certificate's path. It returns "" if the gateway has one, and replaces none.
func MakeCertificate(cfg *config.Config) (string, error) {
	if cfg.Gateway.CertificateFile != "" || cfg.Gateway.KeyFile != "" {
		return "", nil
	}
	public, err := url.Parse(serviceName(cfg.Gateway.URL))
	if err != nil {
		return "", fmt.Errorf("gateway.url: %w", err)
	}
	certificateFile, keyFile := certificateFiles(cfg)
	if _, err := os.Lstat(certificateFile); !errors.Is(err, fs.ErrNotExist) {
		pair, err := tls.LoadX509KeyPair(certificateFile, keyFile)
		if err == nil {
			err = pair.Leaf.VerifyHostname(public.Hostname())
		}
		if err != nil {
			return "", fmt.Errorf("%s cannot serve %s: %w; to get a new one, remove it, and then copy that to every node", certificateFile, public, err)
		}
		return "", nil
	}
	certificate, key, err := selfSign(public.Hostname())
	if err == nil {
		err = writePEM(keyFile, "PRIVATE KEY", key, 0o600)
	}
	if err == nil {
		err = writePEM(certificateFile, "CERTIFICATE", certificate, 0o644)
	}
	return certificateFile, err
}

func selfSign(host string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "jobcrash gateway"},
		// Nothing would renew it, and this is RFC 5280's date for no expiry.
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true, // and no authority, so that it vouches for no other
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return certificate, key, err
}

// writePEM gives a new file that mode whatever the umask.
func writePEM(path, kind string, der []byte, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(pem.Encode(f, &pem.Block{Type: kind, Bytes: der}), f.Chmod(mode), f.Close())
}
