package export

import (
	"github.com/tidwall/gjson"

	"github.com/barge/barge/shared/batch"
	"github.com/barge/barge/shared/tabular"
)

// inferTypes reads every row if the input declares no type for one of its columns, which are the first of columns.
func (in Input) inferTypes(columns []tabular.Column) error {
	undeclared := map[string]*tabular.Type{}
	for index, name := range in.Columns {
		if _, isDeclared := in.ColumnTypes[name]; !isDeclared {
			undeclared[name] = &columns[index].Type
		}
	}
	if len(undeclared) == 0 {
		return nil
	}
	return in.ForEachLine(func(batchLine []byte) error {
		for name, value := range gjson.GetBytes(batchLine, "source").ForEach {
			if columnType := undeclared[name.Str]; columnType != nil && columnType.Kind != batch.ColumnMixed {
				*columnType = tabular.Unify(*columnType, in.inferValueType(tabular.NewValue(value)))
			}
		}
		return nil
	})
}

func (in Input) inferValueType(value tabular.Value) tabular.Type {
	if in.Delimited && value.IsString {
		return tabular.InferTextType(value.Text)
	}
	return tabular.InferType(value)
}
