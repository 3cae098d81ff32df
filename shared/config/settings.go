package config

import (
	"encoding/base64"
	"errors"
	"strings"
	"time"
)

func (l *loader) readRoot(root value) {
	limits := &l.Limits
	execution := &l.Execution
	fieldReaders{
		"upstreams":             l.readUpstreams,
		"models":                setList(&l.Models, l.readModel),
		"workspaces":            l.readWorkspaces,
		"admin_keys":            setList(&l.AdminKeys, l.readAdminKey),
		"retention":             setField(&l.Retention, readDurationAtLeast(time.Second)),
		"min_completion_window": setField(&l.MinCompletionWindow, readDurationAtLeast(time.Second)),
		"public_url":            setField(&l.PublicURL, readWith(ParseBaseURL)),
		"tls":                   func(v value) { readTLS(v, &l.TLS, fieldReaders{}) },
		"webhooks": fieldReaders{
			"urls":           setList(&l.Webhooks.URLs, readWith(parseURL)),
			"secret":         setList(&l.Webhooks.Secrets, readWith(parseWebhookSecret)),
			"allow_networks": setList(&l.Webhooks.AllowNetworks, readNetwork),
		}.read,
		"nats": fieldReaders{
			"allow_lazy_sync":  setField(&l.NATS.AllowLazySync, readBool),
			"credentials_file": setField(&l.NATS.CredentialsFile, value.text),
			"replicas":         setField(&l.NATS.Replicas, readIntBetween(1, 5)),
			"tls": func(v value) {
				readTLS(v, &l.NATS.TLS, fieldReaders{"ca_file": setField(&l.NATS.TLS.CAFile, value.text)})
			},
		}.read,
		"limits": fieldReaders{
			"rows":           setField(&limits.Input.Rows, readIntAtLeast(1)),
			"file_bytes":     setField(&limits.Input.FileBytes, readByteSize),
			"row_bytes":      setField(&limits.Input.RowBytes, readByteSize),
			"id_bytes":       func(v value) { limits.Input.IDBytes = int(readByteSize(v)) },
			"depth":          setField(&limits.Input.Depth, readIntBetween(1, 10_000)),
			"models":         setField(&limits.Input.Models, readIntAtLeast(1)),
			"response_bytes": setField(&limits.ResponseBytes, readByteSize),
			"buffer_bytes":   setField(&limits.BufferBytes, readByteSize),
			"min_free_disk":  setField(&limits.MinFreeDisk, readByteSize),
		}.read,
		"execution": fieldReaders{
			"cancel_grace":   setField(&execution.CancelGrace, readDurationAtLeast(0)),
			"shutdown_grace": setField(&execution.ShutdownGrace, readDurationAtLeast(0)),
			"ack_wait":       setField(&execution.AckWait, readDurationAtLeast(100*time.Millisecond)),
		}.read,
		"telemetry": fieldReaders{
			"record_content": setField(&l.Telemetry.RecordContent, readBool),
		}.read,
	}.read(root)
}

// readTLS reads a certificate and its key, and the additional fields in known.
func readTLS(v value, tls *TLS, known fieldReaders) {
	known["cert_file"] = setField(&tls.CertFile, value.text)
	known["key_file"] = setField(&tls.KeyFile, value.text)
	known.read(v)
	if (tls.CertFile == "") != (tls.KeyFile == "") {
		v.failf("give both cert_file and key_file")
	}
}

func parseWebhookSecret(text string) (string, error) {
	text = strings.TrimSpace(text)
	// Without the prefix, verifiers disagree on whether the text is base64.
	encoded, hasPrefix := strings.CutPrefix(text, "whsec_")
	if key, err := base64.StdEncoding.DecodeString(encoded); !hasPrefix || err != nil || len(key) == 0 {
		return "", errors.New("expected whsec_ and then base64; make one with: echo whsec_$(openssl rand -base64 32)")
	}
	return text, nil
}
