package sqlitestore

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/corbel-iac/corbel/internal/store"
	"github.com/corbel-iac/corbel/internal/store/storetest"
)

var must = storetest.Must

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), FileName) }

func execute(t *testing.T, path, statement string) {
	db, err := connect(path)
	must(t, err)
	_, err = db.Exec(statement)
	must(t, errors.Join(err, db.Close()))
}

func expectFiles(t *testing.T, dir, want string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Fixture {
		path := filepath.Join(t.TempDir(), "odd #name %41", FileName)
		return storetest.Fixture{
			Client: func() store.Store { return New(path) },
			Drop:   func(p uint64) { execute(t, path, fmt.Sprint("DELETE FROM entries WHERE position = ", p)) },
		}
	})
}

func TestWhatIsLeftInTheFolder(t *testing.T) {
	dir := t.TempDir()
	storetest.Write(t, New(filepath.Join(dir, "workspaces", "dev", FileName)))
	expectFiles(t, dir, "")
	s := New(filepath.Join(dir, FileName))
	storetest.Write(t, s, "a", "b")
	expectFiles(t, dir, FileName)
	storetest.Expect(t, s, "|a,b")
	expectFiles(t, dir, FileName)
}

func TestFilesArePrivateSealedAndErased(t *testing.T) {
	path := tempPath(t)
	l := storetest.Open(t, New(path), store.Options{Write: true, Retention: &store.Retention{}})
	must(t, l.Append(t.Context(), []byte("hunter2")))
	must(t, l.Append(t.Context(), []byte("hunter2")))
	old, err := New(path).Read(t.Context(), 1, 2)
	must(t, err)
	absent := func(needles ...[]byte) {
		names, _ := filepath.Glob(path + "*")
		for _, name := range names {
			info, err := os.Stat(name)
			must(t, err)
			if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
				t.Errorf("%s has mode %v", name, info.Mode())
			}
			data, _ := os.ReadFile(name)
			for _, needle := range needles {
				if bytes.Contains(data, needle) {
					t.Errorf("%s holds %q", name, needle)
				}
			}
		}
	}
	absent([]byte("hunter2"))
	must(t, l.Compact(t.Context(), []byte("new")))
	absent(old[0][len(old[0])-32:], old[1][len(old[1])-32:])
}

func TestRemainsAreNotAnEmptyState(t *testing.T) {
	cut := func(by func(int64) int64) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			info, err := os.Stat(path)
			must(t, err)
			must(t, os.Truncate(path, by(info.Size())))
		}
	}
	run := func(statement string) func(*testing.T, string) {
		return func(t *testing.T, path string) { execute(t, path, statement) }
	}
	for name, harm := range map[string]func(*testing.T, string){
		"zero length":  cut(func(int64) int64 { return 0 }),
		"first page":   cut(func(int64) int64 { return 4096 }),
		"last page":    cut(func(n int64) int64 { return n - 4096 }),
		"last bytes":   cut(func(n int64) int64 { return n - 10 }),
		"no rows":      run("DELETE FROM entries; DELETE FROM head"),
		"no table":     run("DROP TABLE entries"),
		"head rewound": run("UPDATE head SET last = 1"),
		"journal only": func(t *testing.T, path string) { must(t, os.Rename(path, path+"-wal")) },
		"text":         func(t *testing.T, path string) { must(t, os.WriteFile(path, bytes.Repeat([]byte("{}"), 999), 0o600)) },
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			storetest.Write(t, New(path), "a", "b")
			harm(t, path)
			_ = storetest.ExpectError[*store.DamagedError](t, New(path))
		})
	}
}

func TestALostJournalIsNoticed(t *testing.T) {
	for name, harm := range map[string]func(journal string, size int64) error{
		"emptied": func(journal string, _ int64) error { return os.Truncate(journal, 0) },
		"cut":     func(journal string, size int64) error { return os.Truncate(journal, size-10) },
		"deleted": func(journal string, _ int64) error { return os.Remove(journal) },
	} {
		t.Run(name, func(t *testing.T) {
			live, path := tempPath(t), tempPath(t)
			l := storetest.Open(t, New(live), store.Options{Write: true})
			must(t, errors.Join(l.Append(t.Context(), []byte("a")), l.Append(t.Context(), []byte("b"))))
			must(t, os.CopyFS(filepath.Dir(path), os.DirFS(filepath.Dir(live)))) // as a crash would leave it
			journal, err := os.ReadFile(path + "-wal")
			must(t, err)

			must(t, harm(path+"-wal", int64(len(journal))))
			if e := storetest.ExpectError[*store.DamagedError](t, New(path)); !strings.Contains(e.Reason, "gone or cut short") {
				t.Error(e)
			}
			must(t, os.WriteFile(path+"-wal", journal, 0o600))
			storetest.Expect(t, New(path), "|a,b")

			if witnessed(path) != 0 {
				t.Error("the witness outlived the journal")
			}

			witness(path, 9)
			must(t, os.Remove(path))
			storetest.Write(t, New(path), "c")
			storetest.Expect(t, New(path), "|c")
		})
	}
}

func TestNewerVersion(t *testing.T) {
	path := tempPath(t)
	storetest.Write(t, New(path), "a")
	execute(t, path, "PRAGMA user_version = 99")
	if e := storetest.ExpectError[*store.VersionError](t, New(path)); e.Version != 99 {
		t.Error(e)
	}
}

func TestRemovedFileStopsTheWriter(t *testing.T) {
	path := tempPath(t)
	l := storetest.Open(t, New(path), store.Options{Write: true})
	must(t, l.Append(t.Context(), []byte("a")))
	must(t, os.Remove(path))
	storetest.Is(t, l.Append(t.Context(), []byte("b")), store.ErrConflict)
}

// The fixture of a released version is never made again.
func TestVersion1Fixture(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	blob, err := os.ReadFile(filepath.Join(dir, "blob"))
	must(t, err)
	for _, keys := range []store.Keys{store.DefaultKeys(dir, nil), store.StaticKeys(store.Passphrase("fixture"))} {
		l := storetest.Open(t, New(filepath.Join(dir, "state.db")), store.Options{Keys: keys})
		now, then := storetest.Text(l.Snapshot(), l.Records()), ""
		if snapshot, records, err := l.At(t.Context(), 2); err == nil {
			then = storetest.Text(snapshot, records)
		}
		data, err := l.Unseal("saved plan", blob)
		if now != "ab|c" || then != "|a,b" || string(data) != "plan" {
			t.Errorf("got %q, %q, %q, %v", now, then, data, err)
		}
	}
}

const holderEnv = "CORBEL_TEST_HOLDER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(holderEnv); dir != "" {
		fmt.Println(hold(dir))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// hold appends until it is killed, printing a line after each durable record.
func hold(dir string) error {
	ctx := context.Background()
	l, err := store.Open(ctx, New(filepath.Join(dir, FileName)), store.Options{
		Keys: store.DefaultKeys(dir, nil), Write: true, Holder: store.Holder{PID: os.Getpid()},
	})
	for i := 0; err == nil; i++ {
		if err = l.Append(ctx, fmt.Append(nil, i)); err == nil {
			_, err = fmt.Println(i)
		}
		time.Sleep(100 * time.Microsecond)
	}
	return err
}

func TestKilledHolderLosesNothingAndLeavesNoLock(t *testing.T) {
	dir := t.TempDir()
	s, opts := New(filepath.Join(dir, FileName)), store.Options{Keys: store.DefaultKeys(dir, nil), Write: true}
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), holderEnv+"="+dir)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	acknowledged := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if acknowledged++; acknowledged == 50 {
			_, err := store.Open(t.Context(), s, opts)
			if locked, ok := errors.AsType[*store.LockedError](err); !ok || locked.Holder.PID != cmd.Process.Pid {
				t.Errorf("beside a live holder: %v", err)
			}
			must(t, cmd.Process.Kill())
		}
	}
	_ = cmd.Wait()
	l := storetest.Open(t, s, opts)
	if n := len(l.Records()); acknowledged < 50 || n < acknowledged || n > acknowledged+1 {
		t.Errorf("%d records were acknowledged, and %d kept", acknowledged, n)
	}
	must(t, errors.Join(l.Append(t.Context(), []byte("next")), l.Close()))
	expectFiles(t, dir, FileName+" "+store.KeyFileName)
}

func BenchmarkAppend(b *testing.B) {
	l := storetest.Open(b, New(tempPath(b)), store.Options{Write: true})
	record := make([]byte, 200)
	var writers sync.WaitGroup
	for w := range 10 {
		writers.Go(func() {
			for i := w; i < b.N; i += 10 {
				if err := l.Append(b.Context(), record); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	b.ReportMetric(float64(b.N)/float64(l.Head().Position), "records/commit")
}
