package accounts

import (
	"cmp"
	"strings"
	"text/template"

	"github.com/barge/barge/shared/events"
)

// The subjects in a caller's account.
const (
	callerCallSubject   = "barge.v1.*.*"
	callerSubmitSubject = "barge.v1.submit"
	callerEventSubject  = "barge.v1.events.>"
)

// keyAccount is the account from which a key calls Barge.
type keyAccount struct {
	Identity
	// ExistingName is the name of an account that the server's operator defines, or empty.
	ExistingName string
}

func (a keyAccount) getName() string { return cmp.Or(a.ExistingName, a.accountName()) }

// templateData is the input of configTemplates.
type templateData struct {
	Keys      []keyAccount
	Passwords map[string]string
	// SystemAccount exports the server's variables to Barge. It is empty for the embedded server.
	SystemAccount        string
	DefinesSystemAccount bool
}

func (d templateData) render(name string) (string, error) {
	var text strings.Builder
	err := configTemplates.ExecuteTemplate(&text, name, d)
	return text.String(), err
}

func listDiscoverySubjects() (subjects []string) {
	for _, verb := range []string{"$SRV.PING", "$SRV.INFO", "$SRV.STATS"} {
		subjects = append(subjects, verb, verb+"."+ServiceName, verb+"."+ServiceName+".*")
	}
	return subjects
}

// accountImport makes subject of Barge's account available as localSubject.
type accountImport struct{ kind, subject, localSubject string }

const (
	serviceImport = "service"
	streamImport  = "stream"
)

// String returns the import in the syntax of a NATS configuration.
func (i accountImport) String() string {
	return `{` + i.kind + `: {account: ` + Barge + `, subject: "` + i.subject + `"}, to: "` + i.localSubject + `"}`
}

// listImports returns the imports of a key's account. An admin key has neither submits nor events, since an event may
// quote a response.
func listImports(i Identity) []accountImport {
	imports := []accountImport{{kind: serviceImport, subject: i.callSubject(), localSubject: callerCallSubject}}
	if i.Workspace == "" {
		return imports
	}
	return append(imports,
		accountImport{kind: serviceImport, subject: i.submitSubject(), localSubject: callerSubmitSubject},
		accountImport{kind: streamImport, subject: events.LiveSubject(i.Workspace), localSubject: callerEventSubject})
}

// configTemplates renders parts of a NATS server's configuration. An existing account imports no discovery subjects,
// which would add Barge's replies to those of its own services.
var configTemplates = template.Must(template.New("").Funcs(template.FuncMap{
	"calls": keyAccount.callSubject, "submit": keyAccount.submitSubject, "account": keyAccount.getName,
	"events": events.LiveSubject, "imports": listImports, "discovery": listDiscoverySubjects,
	"barge": func() string { return Barge }, "serviceUser": func() string { return ServiceUser },
	"callThreshold": callResponseThreshold.String,
	"variables":     func() string { return VariablesSubject("*") },
}).Parse(`
{{- define "block"}}accounts {
{{- template "entries" .}}
}
{{end}}

{{- define "fragment"}}
{{- if not .DefinesSystemAccount}}#
# Add to the exports of the account {{.SystemAccount}}:
#   {{template "system export"}}
{{end}}
{{- range .Keys}}{{if .ExistingName}}#
# Add to the imports of the account {{.ExistingName}}:
{{range imports .Identity}}#   {{.}}
{{end}}{{end}}{{end}}
{{- template "entries" .}}
{{end}}

{{- define "system export"}}{service: "{{variables}}", accounts: ["{{barge}}"]}{{end}}

{{- define "entries"}}
{{- if .DefinesSystemAccount}}
  "{{.SystemAccount}}" {
    exports: [{{template "system export"}}]
  }
{{- end}}
  {{barge}} {
    jetstream: enabled
    users: [{user: "{{serviceUser}}", password: {{index .Passwords serviceUser}}}]
{{- with .SystemAccount}}
    imports: [{service: {account: "{{.}}", subject: "{{variables}}"}}]
{{- end}}
    exports: [
{{- range discovery}}
      {service: "{{.}}", response_type: stream, response_threshold: "5s"}
{{- end}}
{{- range .Keys}}
      {service: "{{calls .}}", accounts: ["{{account .}}"], response_threshold: "{{callThreshold}}"}
{{- if .Workspace}}
      {service: "{{submit .}}", accounts: ["{{account .}}"]}
      {stream: "{{events .Workspace}}", accounts: ["{{account .}}"]}
{{- end}}
{{- end}}
    ]
  }
{{- range .Keys}}{{if not .ExistingName}}
  "{{account .}}" {
    users: [{user: "{{.Key}}", password: {{index $.Passwords .Key}}, allowed_connection_types: [STANDARD, WEBSOCKET]}]
    imports: [
{{- range imports .Identity}}
      {{.}}
{{- end}}
{{- range discovery}}
      {service: {account: {{barge}}, subject: "{{.}}"}}
{{- end}}
    ]
  }
{{- end}}{{end}}
{{- end}}
`))
