package harness

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
)

// GenerateRandomText returns incompressible text of about length bytes, which is deterministic for a seed.
func GenerateRandomText(seed uint64, length int) string {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	data := make([]byte, length*3/4)
	_, _ = rand.NewChaCha8(key).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}
