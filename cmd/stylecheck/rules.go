package main

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
)

// maxPositionalValues is the number of fields from which a reader can no longer match values to names.
const maxPositionalValues = 4

var (
	resultName = regexp.MustCompile(`^(err|ok|found|\w+Err)$`)
	// discouragedName matches identifiers that contain "want", for which the standard term is "expected".
	discouragedName = regexp.MustCompile(`^want(ed|s)?([A-Z]|$)|[a-z]Want(ed|s)?([A-Z]|$)`)
)

type finding struct {
	position token.Pos
	message  string
}

func checkFile(file *ast.File) (findings []finding) {
	report := func(node ast.Node, message string) { findings = append(findings, finding{node.Pos(), message}) }
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.IfStmt:
			if hidesSideEffect(node.Init, node.Cond) {
				report(node, "side effect in an if header; move the statement to its own line")
			}
		case *ast.SwitchStmt:
			if hidesSideEffect(node.Init, node.Tag, node.Body) {
				report(node, "side effect in a switch header; move the statement to its own line")
			}
		case *ast.CompositeLit:
			for _, literal := range findLongPositionalLiterals(node, node.Type) {
				report(literal, "struct literal with more than 4 positional values; name the fields")
			}
		case *ast.Ident:
			if discouragedName.MatchString(node.Name) {
				report(node, "identifier "+node.Name+": use expected")
			}
		}
	}
	return findings
}

// hidesSideEffect accepts only an init statement that declares a variable that the statement tests,
// or that assigns the results of a call and tests its error or its ok result.
func hidesSideEffect(init ast.Stmt, tests ...ast.Node) bool {
	if init == nil {
		return false
	}
	assignment, isAssignment := init.(*ast.AssignStmt)
	if !isAssignment {
		return true
	}
	return !slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		name, isName := target.(*ast.Ident)
		if !isName || !usesName(tests, name.Name) {
			return false
		}
		return assignment.Tok == token.DEFINE || len(assignment.Rhs) == 1 && resultName.MatchString(name.Name)
	})
}

func usesName(roots []ast.Node, name string) bool {
	for _, root := range roots {
		if root == nil {
			continue
		}
		for node := range ast.Preorder(root) {
			if identifier, ok := node.(*ast.Ident); ok && identifier.Name == name {
				return true
			}
		}
	}
	return false
}

// findLongPositionalLiterals follows elided element types. It has no type information, so it treats
// a literal of a named type as a struct if its values are not all literals of one kind.
func findLongPositionalLiterals(literal *ast.CompositeLit, literalType ast.Expr) (found []ast.Node) {
	var elementType ast.Expr
	switch literalType := literalType.(type) {
	case nil:
		return nil
	case *ast.ArrayType:
		elementType = literalType.Elt
	case *ast.MapType:
		elementType = literalType.Value
	default:
		_, isStruct := literalType.(*ast.StructType)
		if len(literal.Elts) > maxPositionalValues && !isKeyed(literal) && (isStruct || !isUniform(literal.Elts)) {
			return []ast.Node{literal}
		}
		return nil
	}
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			element = pair.Value
		}
		if inner, ok := element.(*ast.CompositeLit); ok && inner.Type == nil {
			found = append(found, findLongPositionalLiterals(inner, elementType)...)
		}
	}
	return found
}

func isKeyed(literal *ast.CompositeLit) bool {
	_, keyed := literal.Elts[0].(*ast.KeyValueExpr)
	return keyed
}

// isUniform reports whether the values look like the elements of a named slice or array type.
func isUniform(values []ast.Expr) bool {
	kinds := map[token.Token]bool{}
	for _, value := range values {
		switch value := value.(type) {
		case *ast.BasicLit:
			kinds[value.Kind] = true
		case *ast.CompositeLit:
			kinds[token.LBRACE] = true
		default:
			return false
		}
	}
	return len(kinds) == 1
}
