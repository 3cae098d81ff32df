package lint

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// containsExpression reports whether expression occurs within node.
func containsExpression(node ast.Node, expression ast.Expr) bool {
	text := types.ExprString(expression)
	for child := range ast.Preorder(node) {
		if candidate, isExpression := child.(ast.Expr); isExpression && types.ExprString(candidate) == text {
			return true
		}
	}
	return false
}

// isUnrelatedHeader reports whether the first statement in an if or switch
// header does anything but compute a value that one of conditions tests.
func isUnrelatedHeader(header ast.Stmt, conditions ...ast.Expr) bool {
	assignment, isAssignment := header.(*ast.AssignStmt)
	if !isAssignment {
		return header != nil
	}
	isTested := func(target ast.Expr) bool {
		_, isVariable := target.(*ast.Ident)
		return isVariable && slices.ContainsFunc(conditions, func(c ast.Expr) bool { return containsExpression(c, target) })
	}
	return len(assignment.Rhs) > 1 || !slices.ContainsFunc(assignment.Lhs, isTested)
}

// isUnrelatedTuple reports whether assignment assigns several values that do
// not have to be simultaneous, as those of a swap do.
func isUnrelatedTuple(assignment *ast.AssignStmt) bool {
	for i, target := range assignment.Lhs[:len(assignment.Rhs)] {
		if slices.ContainsFunc(assignment.Rhs[i+1:], func(value ast.Expr) bool { return containsExpression(value, target) }) {
			return false
		}
	}
	return len(assignment.Rhs) > 1
}

func listConditions(statement *ast.SwitchStmt) []ast.Expr {
	if statement.Tag != nil {
		return []ast.Expr{statement.Tag}
	}
	var conditions []ast.Expr
	for _, clause := range statement.Body.List {
		if caseClause, isCase := clause.(*ast.CaseClause); isCase {
			conditions = append(conditions, caseClause.List...)
		}
	}
	return conditions
}

// findViolations parses source, or the file at path if source is nil.
func findViolations(t *testing.T, path string, source any) (violations []string) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	loopClauses := map[ast.Stmt]bool{}
	for node := range ast.Preorder(file) {
		var problem string
		switch statement := node.(type) {
		case *ast.ForStmt:
			loopClauses[statement.Init] = true
			loopClauses[statement.Post] = true
		case *ast.IfStmt:
			if isUnrelatedHeader(statement.Init, statement.Cond) {
				problem = "move the statement out of the if header"
			}
		case *ast.SwitchStmt:
			if isUnrelatedHeader(statement.Init, listConditions(statement)...) {
				problem = "move the statement out of the switch header"
			}
		case *ast.AssignStmt:
			if !loopClauses[statement] && isUnrelatedTuple(statement) {
				problem = "assign each value in its own statement"
			}
		}
		if problem != "" {
			violations = append(violations, fmt.Sprintf("%s: %s", positions.Position(node.Pos()), problem))
		}
	}
	return violations
}

func TestEachStatementHasOneAction(t *testing.T) {
	fileCount := 0
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") {
			return err
		}
		fileCount++
		for _, violation := range findViolations(t, path, nil) {
			t.Error(violation)
		}
		return nil
	})
	if err != nil || fileCount == 0 {
		t.Fatalf("checked %d files: %v", fileCount, err)
	}
}

func TestFindViolations(t *testing.T) {
	for statement, expectedCount := range map[string]int{
		"if err := f(); err != nil {}":        0,
		"switch n := f(); { case n > 0: }":    0,
		"a, b = b, a":                         0,
		"a, b := f()":                         0,
		"for i, j := 0, 9; i < j; i++ {}":     0,
		"if f(); a {}":                        1,
		"if a++; a > 1 {}":                    1,
		"if a := f(); b {}":                   1,
		"if a.count = f(); a.count > 0 {}":    1,
		"switch a := f(); { case b: }":        1,
		"a.name, a.count = name, a.count + 1": 1,
	} {
		violations := findViolations(t, "example.go", "package p; func _() {"+statement+"}")
		if len(violations) != expectedCount {
			t.Errorf("%s: found %q, expected %d violations", statement, violations, expectedCount)
		}
	}
}
