package cron_test

import (
	"archive/zip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/barge/barge/shared/cron"
)

func TestEveryZoneLoadsInAnyCase(t *testing.T) {
	goRoot, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	database, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(goRoot)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	for _, file := range database.File {
		for _, name := range []string{strings.ToLower(file.Name), strings.ToUpper(file.Name)} {
			if zone, err := cron.LoadZone(name); err != nil || zone.String() != file.Name {
				t.Errorf("LoadZone(%q) = %v, %v; expected %s", name, zone, err, file.Name)
			}
		}
	}
}
