// Package users keeps a further login of a database, and its secret, as they are declared.
// The same code runs in the provider, and in the rotation function on the provider's behalf.
package users

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/corbel-iac/corbel/internal/rotation"
	"github.com/corbel-iac/corbel/internal/rotation/database"
	"github.com/corbel-iac/corbel/internal/rotation/secret"
	"github.com/corbel-iac/corbel/internal/rotation/target"
)

// A User is what a corbel_database_user block declares.
type User struct {
	Name                 string
	SecretARN, MasterARN string
	// Database and SSL are by default the master's.
	Database   string
	SSL        *bool
	Alternates bool
	// Grants have no Database: they are all in the user's.
	Grants []database.Grant
}

// An Action is work that needs a connection to the database.
type Action string

const (
	// Apply makes the user, or brings it into line.
	Apply Action = "apply"
	// Check says how the database differs from the declaration.
	Check Action = "check"
	// Drop removes the user and its clone, but no data.
	Drop Action = "drop"
)

// A Request asks for one action, and may be repeated.
type Request struct {
	Action Action
	User   User
	// Old is what was last applied, or nil for a new user.
	Old *User
	// Password takes over a user who exists, if it logs in. Reset takes one over by changing its password.
	Password string
	Reset    bool
	// Proofs are passwords that the user's secret has held. If MustProve, a user is dropped only when one of them logs in.
	Proofs    []string
	MustProve bool `json:"-"`
	// Patience is how long to wait for the server to answer.
	Patience time.Duration
}

// A Result never holds a password.
type Result struct {
	// Made says that the user was made, even if a later step failed.
	Made bool
	// Drift is what Apply would mend.
	Drift string
}

// job is a request being worked on.
type job struct {
	*rotation.Client
	Request
}

// Do performs a request.
func Do(ctx context.Context, c *rotation.Client, req Request) (result Result, err error) {
	j := &job{c, req}
	switch req.Action {
	case Apply:
		result.Made, err = j.apply(ctx)
	case Check:
		result.Drift, err = j.check(ctx)
	case Drop:
		err = j.drop(ctx)
	default:
		err = fmt.Errorf("%q is not an action: it must be %s, %s or %s", req.Action, Apply, Check, Drop)
	}
	return result, err
}

// inherited lists the keys that a user's secret takes from the master's.
var inherited = append([]string{secret.Engine, secret.Host, secret.Port, secret.DBName, secret.SSL}, target.IdentityKeys...)

// master reads the master login, aimed at the user's database.
func (u *User) master(ctx context.Context, c *rotation.Client) (rotation.Master, error) {
	master, err := c.Master(ctx, u.MasterARN, u.SSL != nil && !*u.SSL)
	master.Login.Database = cmp.Or(u.Database, master.Login.Database)
	return master, err
}

// keys returns all that the user's secret holds besides the login itself.
func (u *User) keys(master rotation.Master) secret.Document {
	doc := secret.Document{}
	for _, key := range inherited {
		if master.Value.Text(key) != "" {
			doc[key] = master.Value[key]
		}
	}
	if u.Database != "" {
		doc.Set(secret.DBName, u.Database)
	}
	if u.Alternates {
		doc.Set(secret.MasterARN, master.ARN)
	}
	if u.SSL != nil {
		doc.Merge(secret.Document{secret.SSL: []byte(strconv.FormatBool(*u.SSL))})
	}
	return doc
}

func (u *User) grantsIn(db string) []database.Grant {
	all := slices.Clone(u.Grants)
	for i := range all {
		if all[i].Role == "" {
			all[i].Database = db
		}
	}
	return all
}

func (u *User) isIn(doc secret.Document) bool {
	return database.IsLoginOf(doc, u.Name) && doc.Text(secret.Password) != ""
}

// Forget removes the user's login and its keys from a secret's value.
func (u *User) Forget(doc secret.Document) {
	if database.IsLoginOf(doc, u.Name) {
		u.Detach(doc)
		delete(doc, secret.Username)
		delete(doc, secret.Password)
	}
}

// Detach is Forget that leaves the login.
func (u *User) Detach(doc secret.Document) {
	if database.IsLoginOf(doc, u.Name) {
		for _, key := range append([]string{secret.MasterARN}, inherited...) {
			delete(doc, key)
		}
	}
}

// lock waits for a new server to answer, and then for any rotation of the secret.
func (j *job) lock(ctx context.Context, master rotation.Master) (database.Session, error) {
	for start := time.Now(); ; {
		session, err := j.OpenMaster(ctx, master)
		if err == nil {
			if err := session.Lock(ctx, j.User.SecretARN); err != nil {
				session.Close()
				return nil, err
			}
			return session, nil
		}
		// RDS applies a new master password a little after it accepts it.
		waited := time.Since(start)
		passing := errors.Is(err, database.ErrUnreachable) || errors.Is(err, database.ErrDenied) && waited < j.Patience/4
		if !passing || waited >= j.Patience || secret.Sleep(ctx, 2*time.Second) != nil {
			return nil, err
		}
	}
}

func (j *job) drop(ctx context.Context) error {
	master, err := j.User.master(ctx, j.Client)
	if err != nil {
		return err
	}
	session, err := j.lock(ctx, master)
	if errors.Is(err, database.ErrNoDatabase) { // a user belongs to the server, and outlives it
		master.Login.Database = cmp.Or(master.Value.Text(secret.DBName), "postgres")
		session, err = j.lock(ctx, master)
	}
	if err != nil {
		return err
	}
	defer session.Close()
	if j.MustProve && !j.isProved(ctx, master.Login) {
		if exists, err := session.Exists(ctx, j.User.Name); err != nil || !exists {
			return err
		}
		return fmt.Errorf("it is no longer deployed for the user %q, and drops such a user only if its secret's password logs in", j.User.Name)
	}
	return session.DropUser(ctx, j.User.Name)
}

// isProved reports whether a password of the request logs in as the user or its clone.
func (j *job) isProved(ctx context.Context, login database.Login) bool {
	for _, password := range j.Proofs {
		for _, user := range []string{j.User.Name, database.Clone(j.User.Name)} {
			login.User = user
			login.Password = password
			if err := j.Dialer.Check(ctx, login); err == nil || errors.Is(err, database.ErrNoAccess) {
				return true
			}
		}
	}
	return false
}

// Passwords returns the user's current and previous ones, as far as they can be read.
func (u *User) Passwords(ctx context.Context, c *rotation.Client) (passwords []string) {
	for _, label := range []string{secret.Current, secret.Previous} {
		if v, err := c.Secrets.Get(ctx, u.SecretARN, label); err == nil && u.isIn(v.Document) {
			passwords = append(passwords, v.Text(secret.Password))
		}
	}
	return passwords
}
