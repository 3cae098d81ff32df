package rows

import (
	"cmp"
	"slices"
)

// CheckColumns validates options for a data set with these columns, whose rows do not exist yet. The Summary has the
// endpoint, the columns and the models, which have no rows. Its error is an *InvalidError.
func CheckColumns(options Options, columns []string, limits Limits) (Summary, error) {
	limits = limits.withDefaults()
	builder, f := newRequestBuilder(options, limits)
	f = cmp.Or(f, options.checkVariants(limits))
	if f != nil {
		return Summary{}, f.toInvalidError(0)
	}
	if !options.hasPromptOption() {
		return Summary{}, newFault(CodeMissingColumn, "give a template or a prompt column; the columns are %s",
			quoteNames(columns)).toInvalidError(0)
	}
	available := columnSet{names: columns}
	for _, used := range append(builder.listUsedColumns(), options.IDColumn) {
		if used != "" && !available.contains(used) {
			return Summary{}, newMissingColumnFault(used, columns).toInvalidError(0)
		}
	}
	summary := Summary{Endpoint: cmp.Or(options.Endpoint, DefaultEndpoint), Columns: columns}
	for _, name := range append(slices.Clone(options.Models), options.Model) {
		if name != "" {
			summary.Models = append(summary.Models, ModelUse{Name: name})
		}
	}
	if summary.Models == nil {
		return Summary{}, newMissingModelFault().toInvalidError(0)
	}
	return summary, nil
}
