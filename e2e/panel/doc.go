// Package panel tests the web panel, in a real Chromium and over plain HTTP.
package panel
