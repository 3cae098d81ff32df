package secret

import (
	"sync"
	"testing"
	"time"

	"github.com/barge/barge/shared/config"
	"github.com/barge/barge/shared/service/servicetest"
)

func TestOldSecretsExpireIndependently(t *testing.T) {
	start := time.Now()
	keyring := &Keyring{Current: generateSecret()}
	servicetest.Must(t, keyring.rotate(true, start))
	second := keyring.Current
	servicetest.Must(t, keyring.rotate(true, start.Add(time.Hour)))
	keyring.removeExpired(start.Add(24*time.Hour - 1))
	if len(keyring.Old) != 2 {
		t.Errorf("%d old secrets just before the first expiry, expected 2", len(keyring.Old))
	}
	keyring.removeExpired(start.Add(24 * time.Hour))
	if len(keyring.Old) != 1 || keyring.Old[0].Secret != second {
		t.Errorf("after a day: %v", keyring.Old)
	}
}

func TestRotateDropsUnexpiredSecretsOnlyOnRequest(t *testing.T) {
	keyring := &Keyring{Current: generateSecret()}
	for range maxOldSecrets {
		servicetest.Must(t, keyring.rotate(true, time.Now()))
	}
	if keyring.rotate(true, time.Now()) == nil {
		t.Error("rotate succeeded with maxOldSecrets old secrets")
	}
	servicetest.Must(t, keyring.rotate(false, time.Now()))
	if len(keyring.Old) > 0 {
		t.Errorf("%d old secrets still sign", len(keyring.Old))
	}
}

func TestConcurrentGetCreatesOneSecret(t *testing.T) {
	env := servicetest.NewEnv(t, config.Default())
	var group sync.WaitGroup
	var secrets [8]string
	for i := range secrets {
		group.Go(func() {
			if keyring, err := NewStore(env.Bus.State, env.Config).Get(t.Context(), "w"); err == nil {
				secrets[i] = keyring.Current
			}
		})
	}
	group.Wait()
	for _, secret := range secrets {
		if secret == "" || secret != secrets[0] {
			t.Fatalf("got %q", secrets)
		}
	}
}
