package tabular

import (
	"maps"
	"slices"

	"github.com/barge/barge/shared/batch"
)

// maxStructFields bounds the union of structs. Objects with more distinct names are likely keyed by data.
const maxStructFields = 256

// MergeTypes returns the declared types of two tables that are read as one. A column has a declared type only if
// each table that has the column declares one.
func MergeTypes(columnsA []string, a batch.ColumnTypes, columnsB []string, b batch.ColumnTypes) batch.ColumnTypes {
	merged := batch.ColumnTypes{}
	maps.Copy(merged, a)
	for _, name := range columnsB {
		typeA, isDeclaredInA := a[name]
		typeB, isDeclaredInB := b[name]
		if isDeclaredInB && (isDeclaredInA || !slices.Contains(columnsA, name)) {
			merged[name] = Unify(typeA, typeB)
		} else {
			delete(merged, name)
		}
	}
	return merged
}

// Unify returns a type that holds every value of a and of b without loss.
func Unify(a, b Type) Type {
	switch {
	case a.Kind == batch.ColumnNull:
		return b
	case b.Kind == batch.ColumnNull:
		return a
	case a.Kind != b.Kind || a.IsUTC != b.IsUTC:
		return unifyDifferentKinds(a, b)
	case a.Kind == batch.ColumnBinary && a.Size != b.Size:
		a.Size = 0
	case a.Kind == batch.ColumnTimestamp && a.Scale != b.Scale && max(a.Scale, b.Scale) == 9:
		return Type{Kind: batch.ColumnMixed} // nanoseconds cover only the years 1678 to 2262
	case a.Kind == batch.ColumnDecimal:
		integerDigits := max(a.Size-a.Scale, b.Size-b.Scale)
		a.Scale = max(a.Scale, b.Scale)
		a.Size = integerDigits + a.Scale
	case len(b.Children) > 0:
		return unifyChildren(a, b)
	default:
		a.Size = max(a.Size, b.Size)
		a.Scale = max(a.Scale, b.Scale)
	}
	return a
}

func unifyDifferentKinds(a, b Type) Type {
	isExactFloat := func(t Type) bool {
		return t.Kind == batch.ColumnFloat || t.Kind == batch.ColumnInt && t.Size <= exactIntegerBits
	}
	switch {
	case isExactFloat(a) && isExactFloat(b):
		return Type{Kind: batch.ColumnFloat, Size: 64}
	case a.Kind == batch.ColumnDate && b.Kind == batch.ColumnTimestamp && b.Scale < 9:
		return b
	case b.Kind == batch.ColumnDate && a.Kind == batch.ColumnTimestamp && a.Scale < 9:
		return a
	}
	return Type{Kind: batch.ColumnMixed}
}

// unifyChildren matches the children of a and b by name.
func unifyChildren(a, b Type) Type {
	a.Children = slices.Clone(a.Children)
	for _, child := range b.Children {
		index := slices.IndexFunc(a.Children, func(other Column) bool { return other.Name == child.Name })
		switch {
		case index >= 0:
			a.Children[index].Type = Unify(a.Children[index].Type, child.Type)
		case len(a.Children) >= maxStructFields:
			return Type{Kind: batch.ColumnMixed}
		default:
			a.Children = append(a.Children, child)
		}
	}
	return a
}
