// Package sqlitestore keeps a state in one local SQLite file.
package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/corbel-iac/corbel/internal/store"
)

// FileName is the usual name of a state file.
const FileName = "corbel.state"

const applicationID = 0x4372626c // "Crbl"

// A Store is a [store.Store]. Only its lease keeps anything open.
type Store struct {
	path string
}

// New returns the store at path, which need not exist.
func New(path string) *Store { return &Store{path} }

// resolve follows links, so that every name of a file leads to one lock.
func (s *Store) resolve() (string, error) {
	path, err := filepath.EvalSymlinks(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		if info, err := os.Lstat(s.path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return "", fmt.Errorf("%s is a link to a file that does not exist", s.path)
		}
		path = s.path
	} else if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// stat returns nil if there is no state. It comes before SQLite sees the file,
// since SQLite takes an empty file for a new database and deletes its journal.
func stat(path string) (fs.FileInfo, error) {
	_, journalErr := os.Stat(path + "-wal") // first: a writer may be creating both
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && journalErr == nil:
		return nil, &store.DamagedError{Reason: fmt.Sprintf("%[1]s is missing, though its journal %[1]s-wal is there", path)}
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, not a state file", path)
	case info.Size() < 512:
		return nil, &store.DamagedError{Reason: path + " is empty or cut short"}
	}
	return info, nil
}

// connect opens a file that exists.
func connect(path string) (*sql.DB, error) {
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{
		"mode":    {"rw"},
		"_pragma": {"busy_timeout(30000)", "synchronous(FULL)", "fullfsync(1)", "secure_delete(1)", "temp_store(MEMORY)"},
	}.Encode()}
	db, err := sql.Open("sqlite", name.String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return sqlite3.SQLITE_OK
}

// explain names the file in SQLite's errors, and tells damage from the rest.
func explain(path string, err error) error {
	switch code(err) {
	case sqlite3.SQLITE_OK:
		return err
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR: // the last: a table is missing
		return &store.DamagedError{Reason: fmt.Sprintf("%s: %v", path, err)}
	}
	return fmt.Errorf("%s: %w", path, err)
}

// view calls f in a read transaction, unless there is no state.
func (s *Store) view(ctx context.Context, f func(tx *sql.Tx, snapshot, last uint64) error) (err error) {
	path, err := s.resolve()
	if err != nil {
		return err
	}
	if info, err := stat(path); info == nil {
		return err
	}
	reached := witnessed(path)
	defer func() {
		if err = explain(path, err); err == nil && reached > 0 {
			retireWitness(path)
		}
	}()
	db, err := connect(path)
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	var id, version int
	if err := tx.QueryRowContext(ctx, `SELECT * FROM pragma_application_id, pragma_user_version`).Scan(&id, &version); err != nil {
		return err
	}
	if id != applicationID {
		return &store.DamagedError{Reason: path + " is not a Corbel state file"}
	}
	if version > store.FormatVersion {
		return fmt.Errorf("%s: %w", path, &store.VersionError{Version: version})
	}
	var snapshot, last, highest int64
	err = tx.QueryRowContext(ctx, `SELECT snapshot, last, (SELECT coalesce(max(position), 0) FROM entries) FROM head`).Scan(&snapshot, &last, &highest)
	if errors.Is(err, sql.ErrNoRows) || err == nil && (snapshot < 1 || last < snapshot || last < highest) {
		return &store.DamagedError{Reason: path + " has lost track of its last entry"}
	} else if err != nil {
		return err
	}
	if last < reached {
		return lostEntries(path, last, reached)
	}
	return f(tx, uint64(snapshot), uint64(last))
}

// Load implements [store.Store].
func (s *Store) Load(ctx context.Context) (first uint64, entries [][]byte, err error) {
	err = s.view(ctx, func(tx *sql.Tx, snapshot, last uint64) (err error) {
		first = snapshot
		entries, err = read(ctx, tx, snapshot, last)
		return err
	})
	return first, entries, err
}

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, first, last uint64) (entries [][]byte, err error) {
	err = s.view(ctx, func(tx *sql.Tx, _, _ uint64) (err error) {
		entries, err = read(ctx, tx, first, last)
		return err
	})
	if err == nil && entries == nil {
		err = store.Missing(first)
	}
	return entries, err
}

func read(ctx context.Context, tx *sql.Tx, first, last uint64) ([][]byte, error) {
	rows, err := tx.QueryContext(ctx, `SELECT position, data FROM entries WHERE position BETWEEN ? AND ? ORDER BY position`, first, last)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var entries [][]byte
	next := first
	for ; rows.Next(); next++ {
		var position uint64
		var data []byte
		if err := rows.Scan(&position, &data); err != nil {
			return nil, err
		}
		if position != next {
			break
		}
		entries = append(entries, data)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	if next <= last {
		return nil, store.Missing(next)
	}
	return entries, nil
}
