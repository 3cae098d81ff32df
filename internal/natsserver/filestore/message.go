package filestore

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// ErrInvalidRecord means that a record does not match its checksum.
var ErrInvalidRecord = errors.New("the record does not match its checksum")

// Read returns the message's data.
func (m Message) Read() (data []byte, err error) {
	err = ReadEach([]Message{m}, func(_ Message, read []byte) error {
		data = read
		return nil
	})
	return data, err
}

// ReadEach calls visit with the data of each message, which is valid until the next call.
func ReadEach(messages []Message, visit func(message Message, data []byte) error) error {
	for len(messages) > 0 {
		block := messages[0].Block
		count := slices.IndexFunc(messages, func(m Message) bool { return m.Block != block })
		if count < 0 {
			count = len(messages)
		}
		if err := block.readMessages(messages[:count], visit); err != nil {
			return err
		}
		messages = messages[count:]
	}
	return nil
}

func (b *Block) readMessages(messages []Message, visit func(Message, []byte) error) error {
	file, err := os.Open(b.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	codec := b.newCodec()
	source := &window{file: file, buffer: new([]byte)}
	for _, message := range messages {
		data, err := source.readAt(message.Offset, message.Size)
		if err != nil {
			return err
		}
		parsed, isIntact := codec.parseRecord(data)
		if !isIntact {
			return fmt.Errorf("read %s at offset %d: %w", b.Path, message.Offset, ErrInvalidRecord)
		}
		if err := visit(message, parsed.data); err != nil {
			return err
		}
	}
	return nil
}
