//go:build !unix

package datadir

// grantToDirectoryOwner does nothing, since a file inherits its directory's access list.
func grantToDirectoryOwner(string) error { return nil }
