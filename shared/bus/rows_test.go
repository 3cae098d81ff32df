package bus

import (
	"bytes"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/barge/barge/shared/leader"
	"github.com/barge/barge/shared/natsutil/natstest"
)

func FuzzParseRowsReadsOnlyWhatAppendWrites(f *testing.F) {
	short := Row{Number: 1, PrefixKey: 7, Size: 2, Line: []byte("{}")}
	long := Row{Number: 2, Offset: 3, Size: MaxInlineRow + 1}
	message := short.Append(long.Append(short.Append(nil)))
	if rows, err := ParseRows(message); len(rows) != 3 || err != nil {
		f.Fatalf("ParseRows returned %d rows and %v, expected 3 rows", len(rows), err)
	}
	f.Add(message)
	f.Add(message[:len(message)-1])
	f.Add(bytes.Repeat([]byte{0xff}, 24))
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, err := ParseRows(data)
		var encoded []byte
		for _, row := range rows {
			encoded = row.Append(encoded)
		}
		if err == nil && !bytes.Equal(encoded, data) {
			t.Errorf("%x was encoded again as %x", data, encoded)
		}
	})
}

// fakeElector returns leaseErr from CheckLease.
type fakeElector struct {
	Elector
	leaseErr error
}

func (e fakeElector) CheckLease(string) error { return e.leaseErr }

func TestPublishRowsFailsAfterLeaseExpiry(t *testing.T) {
	client := natstest.NewClient(t)
	for _, leaseErr := range []error{nil, leader.ErrLeaseLost} {
		b := &Bus{Client: client, Elector: fakeElector{leaseErr: leaseErr}}
		if err := b.PublishRows(&nats.Msg{Subject: RowSubject(0, "u", "b")}); !errors.Is(err, leaseErr) {
			t.Errorf("PublishRows = %v, expected %v", err, leaseErr)
		}
	}
}
