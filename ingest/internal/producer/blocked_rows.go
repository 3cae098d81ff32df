package producer

// blockState is the part of a batchCursor that passes over the rows of blocked models, so that one model of a batch
// does not delay the others.
type blockState struct {
	blockedModels        map[string]bool
	skippedModels        map[string]bool // those of which it has skipped a row
	firstSkippedPosition int             // 0 if it has skipped none; existingRows has the rows published since
}

// applyBlocks updates c.blockedModels, and returns to the skipped rows once one of their models can run again. It
// reports whether every row of c is blocked.
func (c *batchCursor) applyBlocks(demand totalDemand) (isBlocked bool) {
	c.blockedModels = nil
	isBlocked = true
	for _, model := range c.record.Models {
		if !demand.isBlocked(c.record, model.Name) {
			isBlocked = isBlocked && !c.models[model.Name] && c.transferred == nil
			if c.skippedModels[model.Name] && !c.isReconciling {
				c.rewindToSkippedRows()
			}
			continue
		}
		if c.blockedModels == nil {
			c.blockedModels = map[string]bool{}
		}
		c.blockedModels[model.Name] = true
	}
	return isBlocked && len(c.blockedModels) > 0
}

// skipIfBlocked reports whether the row at c.position, which is for model, must wait.
func (c *batchCursor) skipIfBlocked(model string) bool {
	if !c.blockedModels[model] {
		return false
	}
	if c.firstSkippedPosition == 0 {
		c.firstSkippedPosition = c.position
		c.skippedModels = map[string]bool{}
	}
	c.skippedModels[model] = true
	return true
}

func (c *batchCursor) rewindToSkippedRows() {
	if c.firstSkippedPosition > 0 {
		c.position = c.firstSkippedPosition
		c.firstSkippedPosition = 0
		c.skippedModels = nil
	}
}
