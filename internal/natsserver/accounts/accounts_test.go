package accounts

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/crypto/bcrypt"
	"pgregory.net/rapid"

	"github.com/barge/barge/shared/config"
)

func TestEachKeyHasDistinctAccountAndSubjects(t *testing.T) {
	t.Parallel()
	identity := rapid.Custom(func(t *rapid.T) Identity {
		return Identity{
			Workspace: rapid.StringMatching(`^(|BARGE|admin|[a1][a1_-]{0,3})$`).Draw(t, "workspace"),
			Key:       rapid.StringMatching(`^(barge|true|[a1][a1_.@-]{0,4})$`).Draw(t, "key"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		passwords := map[string]string{ServiceUser: `"p"`}
		var logins []keyAccount
		for _, i := range rapid.SliceOfNDistinct(identity, 0, 5, func(i Identity) string { return i.Key }).Draw(t, "keys") {
			logins = append(logins, keyAccount{Identity: i})
			passwords[i.Key] = `"p"`
			if ParseSender(i.callSubject()) != i || ParseSender(i.submitSubject()) != i {
				t.Fatalf("%+v is read back as %+v and %+v", i, ParseSender(i.callSubject()), ParseSender(i.submitSubject()))
			}
		}
		text, err := templateData{Keys: logins, Passwords: passwords}.render("block")
		var options server.Options
		if err == nil {
			err = options.ProcessConfigString(text)
		}
		if err != nil || len(options.Accounts) != len(logins)+1 || len(options.Users) != len(logins)+1 {
			t.Fatalf("%d accounts, %d users and %v from:\n%s", len(options.Accounts), len(options.Users), err, text)
		}
	})
}

func TestExternalConfigHashesSecrets(t *testing.T) {
	long := strings.Repeat("k", 100)
	cfg := config.Default().WithDefaultKey(long)
	text, err := ExternalConfig(cfg, ExternalServer{})
	if err != nil {
		t.Fatal(err)
	}
	if repeated, _ := ExternalConfig(cfg, ExternalServer{}); repeated != text {
		t.Errorf("a second call returned\n%s\nafter\n%s", repeated, text)
	}
	t.Setenv(PasswordVariable, "from-the-environment")
	var options server.Options
	if err := options.ProcessConfigString(text); err != nil || len(options.Users) != 2 {
		t.Fatalf("%v from:\n%s", err, text)
	}
	for _, user := range options.Users {
		if user.Username == ServiceUser && user.Password != "from-the-environment" ||
			user.Username != ServiceUser && bcrypt.CompareHashAndPassword([]byte(user.Password), []byte(long)) != nil {
			t.Errorf("%s has the password %s", user.Username, user.Password)
		}
	}
	if _, err := ExternalConfig(cfg, ExternalServer{ServicePassword: long + "x"}); err == nil {
		t.Error("two secrets that differ only after maxHashedBytes were accepted")
	}
}

func TestPasswordHashIsBcrypt(t *testing.T) {
	t.Parallel()
	for _, length := range []int{1, 17, maxHashedBytes - 1, maxHashedBytes} {
		password := strings.Repeat("pé", length)[:length]
		hash, err := hashPassword("name", password)
		if err != nil || bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil ||
			bcrypt.CompareHashAndPassword([]byte(hash), []byte("x"+password[1:])) == nil {
			t.Errorf("the hash of a password of %d bytes is %s, with the error %v", length, hash, err)
		}
	}
}
