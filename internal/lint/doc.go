// Package lint has only tests. They check the rules for source code that
// golangci-lint cannot express.
package lint
