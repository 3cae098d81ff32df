package accounts

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"golang.org/x/crypto/blowfish" //nolint:staticcheck // the primitive of bcrypt, which NATS requires
)

const (
	// maxHashedBytes is the length of the password prefix that bcrypt hashes.
	maxHashedBytes = 72
	// hashCost is low, which suits random keys. NATS checks a hash at every
	// login, within two seconds, and again for every connection at a reload,
	// while JetStream's API is unavailable.
	hashCost = 6
)

var bcryptEncoding = base64.NewEncoding("./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789").
	WithPadding(base64.NoPadding)

// hashPassword returns the bcrypt hash of password, with a salt derived from name. Package bcrypt only uses random
// salts, which would change the configuration on every run.
func hashPassword(name, password string) (string, error) {
	const saltSize, encryptionCount, hashSize = 16, 64, 23
	nameDigest := sha256.Sum256([]byte("barge nats-config " + name))
	salt := nameDigest[:saltSize]
	key := append([]byte(password), 0)
	cipher, err := blowfish.NewSaltedCipher(key, salt)
	if err != nil {
		return "", err
	}
	for range 1 << hashCost {
		blowfish.ExpandKey(key, cipher)
		blowfish.ExpandKey(salt, cipher)
	}
	hash := []byte("OrpheanBeholderScryDoubt")
	for offset := 0; offset < len(hash); offset += blowfish.BlockSize {
		for range encryptionCount {
			cipher.Encrypt(hash[offset:], hash[offset:])
		}
	}
	encodedSalt := bcryptEncoding.EncodeToString(salt)
	return fmt.Sprintf("$2a$%02d$%s%s", hashCost, encodedSalt, bcryptEncoding.EncodeToString(hash[:hashSize])), nil
}
