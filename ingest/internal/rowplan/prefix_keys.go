package rowplan

// maxGroupRows is the largest group that is kept on one replica. A larger one, such as the rows with a common system
// prompt, loses little if every replica processes its prefix once.
const maxGroupRows = 128

// assignPrefixKeys sets prefixKeys[i] to the key of the group of rows[i], and returns the blocks that the groups save.
// rows is a part of a grouped order whose rows share sharedBlocks blocks. Where groups nest, the level that saves more
// gets the keys.
func (k *Keys) assignPrefixKeys(rows []int32, prefixKeys []uint32, sharedBlocks int) (savedBlocks int) {
	minBlocks := sharedBlocks + k.countBlocks(minSharedBytes)
	for start, end := 0, 1; start < len(rows); start, end = end, end+1 {
		groupBlocks := len(k.getKey(rows[start]))
		for ; end < len(rows); end++ {
			blocks := k.countSharedBlocks(rows[end-1], rows[end])
			if blocks < minBlocks {
				break
			}
			groupBlocks = min(groupBlocks, blocks)
		}
		rowCount := end - start
		if rowCount == 1 {
			continue
		}
		savedBySubgroups := k.assignPrefixKeys(rows[start:end], prefixKeys[start:end], groupBlocks)
		savedByGroup := (rowCount - 1) * (groupBlocks - sharedBlocks)
		if rowCount > maxGroupRows || savedByGroup < savedBySubgroups {
			savedBlocks += savedBySubgroups
			continue
		}
		savedBlocks += savedByGroup + savedBySubgroups
		for i := start; i < end; i++ {
			prefixKeys[i] = max(k.getKey(rows[start])[groupBlocks-1], 1)
		}
	}
	return savedBlocks
}
