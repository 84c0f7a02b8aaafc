package sqlitestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/corbel-iac/corbel/internal/store"
)

// SQLite takes a journal that was emptied, cut or deleted for a shorter one. So a writer keeps a
// witness beside it: a file whose size is the last position committed. A size changes atomically,
// and since it follows each commit it needs no sync: after a crash it can only say too little.
const witnessSuffix = ".last"

// witnessed returns a position that the state at path has reached, or 0.
// Ask before reading the state, which a writer may be extending.
func witnessed(path string) int64 {
	info, err := os.Stat(path + witnessSuffix)
	if err != nil {
		return 0
	}
	return info.Size()
}

// witness records a commit. That is durable already, so a failure here is not the commit's.
func witness(path string, position uint64) {
	if f, err := os.OpenFile(path+witnessSuffix, os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_ = errors.Join(f.Truncate(int64(position)), f.Close())
	}
}

func dropWitness(path string) error {
	if err := os.Remove(path + witnessSuffix); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// retireWitness removes the witness of a whole state, once SQLite has folded the journal in.
// If a writer starts just then, its next commit makes another.
func retireWitness(path string) {
	if _, err := os.Stat(path + "-wal"); errors.Is(err, fs.ErrNotExist) {
		_ = dropWitness(path) // the folder may be read-only
	}
}

func lostEntries(path string, last, reached int64) error {
	return &store.DamagedError{Reason: fmt.Sprintf(
		"an interrupted run reached position %[3]d, but its journal %[1]s-wal is gone or cut short, and the state ends at %[2]d "+
			"(to go on without a record of what that run did, delete %[1]s%[4]s)", path, last, reached, witnessSuffix)}
}
