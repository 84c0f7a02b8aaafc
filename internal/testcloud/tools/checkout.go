package tools

import (
	"os"
	"path/filepath"
)

// Checkout returns the root of the repository that the process started in. A source
// file's own path cannot tell, since tests are built with -trimpath.
func Checkout() string { return checkout }

var checkout = findCheckout()

func findCheckout() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
}
