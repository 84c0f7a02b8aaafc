package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/corbel-iac/corbel/internal/store"
	"github.com/corbel-iac/corbel/internal/store/durable"
)

// The trigger makes an append one statement, and so one transaction.
const schema = `
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = %d;
PRAGMA user_version = %d;
BEGIN;
CREATE TABLE head (snapshot INTEGER NOT NULL, last INTEGER NOT NULL) STRICT;
CREATE TABLE entries (position INTEGER PRIMARY KEY, snapshot INTEGER NOT NULL, data BLOB NOT NULL) STRICT;
CREATE TRIGGER advance AFTER INSERT ON entries BEGIN
	UPDATE head SET last = new.position, snapshot = iif(new.snapshot, new.position, snapshot);
END;
INSERT INTO head VALUES (0, 0);
COMMIT;`

const insert = `INSERT INTO entries SELECT ?1, ?2, ?3 FROM head WHERE last = ?1 - 1`

// A writer is the lease. It opens the database at its first write, so that a
// run that changes nothing leaves the file as it was.
type writer struct {
	path string
	lock *lockFile // nil once released
	lost chan struct{}
	lose func()

	file   fs.FileInfo // nil while there is no state
	db     *sql.DB
	insert *sql.Stmt
}

// Lock implements [store.Store].
func (s *Store) Lock(_ context.Context, holder []byte) (store.Lease, error) {
	path, err := s.resolve()
	if err != nil {
		return nil, err
	}
	lock, err := acquire(path+".lock", holder)
	if err != nil {
		return nil, err
	}
	w := &writer{path: path, lock: lock, lost: make(chan struct{})}
	w.lose = sync.OnceFunc(func() { close(w.lost) })
	if w.file, err = stat(path); err != nil {
		_ = lock.release()
		return nil, err
	}
	return w, nil
}

// check fences a writer whose files were removed or replaced under it.
func (w *writer) check() error {
	if w.lock == nil {
		return store.ErrFenced
	}
	if !w.lock.inPlace() {
		w.lose()
		return fmt.Errorf("%w: %s was removed", store.ErrFenced, w.lock.file.Name())
	}
	info, err := os.Stat(w.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if (info != nil || w.file != nil) && !os.SameFile(info, w.file) {
		w.lose()
		return fmt.Errorf("%w: %s was removed or replaced", store.ErrConflict, w.path)
	}
	return nil
}

func (w *writer) Append(ctx context.Context, position uint64, entry []byte, snapshot bool) (err error) {
	defer func() { err = explain(w.path, err) }()
	if err := w.check(); err != nil {
		return err
	}
	if w.file == nil {
		if position != 1 {
			return store.ErrConflict
		}
		return w.create(entry)
	}
	if err := w.open(ctx); err != nil {
		return err
	}
	result, err := w.insert.Exec(position, snapshot, entry)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil {
		return err
	} else if n == 1 {
		witness(w.path, position)
		return nil
	}
	var repeated bool
	err = w.db.QueryRow(`SELECT EXISTS (SELECT 1 FROM entries, head WHERE position = last AND position = ? AND data = ?)`, position, entry).Scan(&repeated)
	if err == nil && !repeated {
		err = store.ErrConflict
	}
	return err
}

// create builds the file under another name, so that a state file without an
// entry is always a damaged one.
func (w *writer) create(entry []byte) (err error) {
	if err := dropWitness(w.path); err != nil { // of a state that was deleted
		return err
	}
	tmp := w.path + ".new"
	_ = os.Remove(tmp) // left by a crash
	f, err := os.OpenFile(tmp, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(tmp) }()
	if err := errors.Join(fill(tmp, entry), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(tmp, w.path); err != nil {
		return err
	}
	if w.file, err = os.Stat(w.path); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(w.path))
}

func fill(path string, entry []byte) error {
	db, err := connect(path)
	if err != nil {
		return err
	}
	_, err = db.Exec(`PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;` + fmt.Sprintf(schema, applicationID, store.FormatVersion))
	if err == nil {
		_, err = db.Exec(insert, 1, true, entry)
	}
	return errors.Join(err, db.Close())
}

// open switches to a write-ahead log: one sync a commit, and readers never wait.
func (w *writer) open(ctx context.Context) error {
	if w.db != nil {
		return nil
	}
	db, err := connect(w.path)
	if err != nil {
		return err
	}
	for {
		// SQLite does not always wait for readers here.
		if _, err = db.Exec(`PRAGMA journal_mode = WAL`); code(err) != sqlite3.SQLITE_BUSY || ctx.Err() != nil {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	if err == nil {
		w.insert, err = db.Prepare(insert)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	w.db = db
	return nil
}

func (w *writer) Prune(ctx context.Context, before uint64) error {
	if err := w.check(); err != nil || w.file == nil {
		return err
	}
	if err := w.open(ctx); err != nil {
		return explain(w.path, err)
	}
	// secure_delete zeroes the pages; the checkpoint carries that to the file
	// and empties the journal.
	_, err := w.db.Exec(`DELETE FROM entries WHERE position < min(?, (SELECT snapshot FROM head))`, before)
	if err == nil {
		_, err = w.db.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	return explain(w.path, err)
}

func (w *writer) Lost() <-chan struct{} { return w.lost }

func (w *writer) Release(context.Context) error {
	if w.lock == nil {
		return nil
	}
	var err error
	if w.db != nil {
		err = w.insert.Close()
		if w.check() == nil {
			// At rest the file needs no companions, and can be read from a
			// read-only folder. If a reader prevents this, it clears up itself.
			_, _ = w.db.Exec(`PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE`)
			err = errors.Join(err, dropWitness(w.path))
		}
		err = errors.Join(err, w.db.Close())
	}
	err = errors.Join(err, w.lock.release())
	w.lock = nil
	return err
}

// Delete erases the state, damaged or not, unless a writer holds it.
func (s *Store) Delete(context.Context) error {
	path, err := s.resolve()
	if err != nil {
		return err
	}
	lock, err := acquire(path+".lock", []byte(`{"operation":"delete"}`))
	if err != nil {
		return err
	}
	for _, suffix := range []string{"", "-wal", "-shm", "-journal", ".new", witnessSuffix} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return errors.Join(err, lock.release())
		}
	}
	return lock.release()
}
