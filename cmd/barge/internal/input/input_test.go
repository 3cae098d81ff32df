package input

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/rows"
)

const (
	testPNG    = "\x89PNG\r\n\x1a\n"
	testPNGURL = "data:image/png;base64,iVBORw0KGgo="
	// linkPrefix marks the content of a test file as the target of a symbolic link.
	linkPrefix = "-> "
)

// createFiles makes a directory with these files the working directory.
func createFiles(t *testing.T, contentByPath map[string]string) {
	t.Chdir(t.TempDir())
	for path, content := range contentByPath {
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, isLink := strings.CutPrefix(content, linkPrefix); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// readValues returns the value at the gjson path of each row's batch line.
func readValues(options rows.Options, valuePath string, paths ...string) (values []string, err error) {
	options.Model = "m"
	_, err = Files{Paths: paths, Options: options, Limits: rows.DefaultLimits()}.Read(func(line []byte) error {
		values = append(values, gjson.GetBytes(line, valuePath).String())
		return nil
	})
	return values, err
}

func assertValues(t *testing.T, options rows.Options, path, valuePath string, expected ...string) {
	t.Helper()
	if actual, err := readValues(options, valuePath, path); err != nil || !slices.Equal(actual, expected) {
		t.Errorf("%s of %s: got %q, %v; expected %q", valuePath, path, actual, err, expected)
	}
}

func assertRejected(t *testing.T, options rows.Options, fragment string, paths ...string) {
	t.Helper()
	if _, err := readValues(options, "", paths...); err == nil || !strings.Contains(err.Error(), fragment) {
		t.Errorf("%s: the error is %v; expected %q", paths, err, fragment)
	}
}

func TestDirectoryOfShardsIsOneDataSet(t *testing.T) {
	createFiles(t, map[string]string{
		"duck/data_2.csv": "id,text\nb,B\n", "duck/data_10.csv": "id,text\nc,C\n", "duck/data_0.csv": "id,text\na,A\n",
		"duck/data_1.csv": "id,text\n", "duck/data_3.csv": "id,text\nskipped,\n",

		"spark/_SUCCESS": "", "spark/.part-00000.json.crc": "\x00", "spark/day=1/part-00001.json": "",
		"spark/day=1/part-00000.json":                          `{"text":"A"}`,
		"spark/day=a%2Fb/part-00000.json":                      `{"text":"B"}`,
		"spark/day=__HIVE_DEFAULT_PARTITION__/part-00000.json": `{"text":"C"}`,

		"delta/part-0.csv": "text\nA\n", "delta/_delta_log/0.json": "{}",
		"blank/a.csv": "id,text\n1,\n", "blank/b.csv": "",
		"documents/a.json": `{"text":"A"}`, "documents/b.json": `{"text":"B"}`,
	})
	text := rows.Options{PromptColumn: "text"}
	assertValues(t, text, "duck", "custom_id", "a", "b", "skipped", "c")
	assertValues(t, rows.Options{PromptColumn: "text", Limit: 2}, "duck", "custom_id", "a", "b")
	assertValues(t, rows.Options{EachFile: true, Limit: 1}, "duck", "custom_id", "duck/data_0.csv")
	assertValues(t, rows.Options{Template: "{{text}} {{day}}"}, "spark", "[custom_id,source.day,body.messages.0.content]",
		`["row-1","1","A 1"]`, `["row-2",null,"C "]`, `["row-3","a/b","B a/b"]`)
	assertValues(t, rows.Options{}, "documents", "custom_id", "documents/a.json", "documents/b.json")

	assertRejected(t, text, "_delta_log", "delta")
	assertRejected(t, text, "nothing would be sent", "blank")
	assertRejected(t, text, "run them apart", "duck", "documents")
	assertRejected(t, rows.Options{Template: "{{content}}"}, "--each-file", "duck")
}

func TestDirectoryOfDocumentsAttachesImagesAndPDFs(t *testing.T) {
	createFiles(t, map[string]string{
		"in/a.md":             "# A",
		"in/b.txt":            testPNG,
		"in/empty.png":        "",
		"in/more/c.pdf":       "%PDF-",
		"in/link.md":          linkPrefix + "a.md",
		"in/.hidden":          "\x00",
		"in/.git/config":      "\x00",
		"photos/a.jpg":        testPNG,
		"escaping/secret.txt": linkPrefix + "../in/a.md",
		"dangling/a.txt":      linkPrefix + "none",
	})
	assertValues(t, rows.Options{}, "in", "source",
		`{"path":"in/a.md","content":"# A"}`, `{"path":"in/b.txt","content":null}`, `{"path":"in/empty.png","content":""}`,
		`{"path":"in/link.md","content":"# A"}`, `{"path":"in/more/c.pdf","content":null}`)
	assertValues(t, rows.Options{}, "in", "body.messages.0.content", "# A",
		`[{"type":"image_url","image_url":{"url":"`+testPNGURL+`"}}]`, "", "# A",
		`[{"type":"file","file":{"filename":"c.pdf","file_data":"data:application/pdf;base64,JVBERi0="}}]`)
	for _, placeholder := range []string{"{{content}}", "{{image:content}}", "{{image:path}}", "{{file:path}}"} {
		options := rows.Options{Template: "Caption " + placeholder}
		assertValues(t, options, "photos", "body.messages.0.content.1.image_url.url", testPNGURL)
	}

	assertRejected(t, rows.Options{Template: "{{image:path}}"}, `"in/a.md": this is not a PNG`, "in")
	assertRejected(t, rows.Options{}, "leads outside", "escaping")
	assertRejected(t, rows.Options{}, "cannot read dangling/a.txt", "dangling")
	assertValues(t, rows.Options{EachFile: true}, "escaping/secret.txt", "source.content", "# A")
}

func TestAttachmentsStayInsideTheInputsDirectory(t *testing.T) {
	createFiles(t, map[string]string{
		"secret.png": testPNG, "in/images/a.png": testPNG, "in/.ssh/key": "text",
		"in/inside.png": linkPrefix + "images/a.png", "in/outside.png": linkPrefix + "../secret.png",
		"in/parent": linkPrefix + "..",
	})
	for path, expectedError := range map[string]string{
		"images/a.png": "", "./images/../inside.png": "", resolvePath("in/images/a.png"): "",

		"../secret.png": "outside the input's directory", "images/../../secret.png": "outside the input's directory",
		resolvePath("secret.png"): "outside the input's directory", "s3://bucket/a.png": "outside the input's directory",
		"outside.png": "leads outside", "parent/secret.png": "leads outside",
		".ssh/key": "hidden", "images": "not a regular file", "secret.png": "no such file",
	} {
		row, _ := json.Marshal(map[string]string{"file": path})
		if err := os.WriteFile("in/rows.jsonl", row, 0o600); err != nil {
			t.Fatal(err)
		}
		options := rows.Options{Template: "{{file:file}}"}
		if expectedError == "" {
			assertValues(t, options, "in/rows.jsonl", "body.messages.0.content.0.image_url.url", testPNGURL)
		} else {
			assertRejected(t, options, expectedError, "in/rows.jsonl")
		}
	}
}
