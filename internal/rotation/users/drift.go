package users

import (
	"context"
	"errors"
	"strings"

	"github.com/corbel-iac/corbel/internal/rotation"
	"github.com/corbel-iac/corbel/internal/rotation/database"
	"github.com/corbel-iac/corbel/internal/rotation/secret"
	"github.com/corbel-iac/corbel/internal/rotation/target"
)

// DatabaseGone is the drift of a user whose database, or its server, no longer exists.
const DatabaseGone = "the database is gone"

// SecretDrift says what Apply would mend in the user's secret. It does not connect to the database.
func (u *User) SecretDrift(ctx context.Context, c *rotation.Client) (string, error) {
	_, v, err := c.Read(ctx, u.SecretARN)
	if isAny(err, secret.ErrGone, secret.ErrNoValue, secret.ErrNotObject) || err == nil && !u.isIn(v.Document) {
		return "the secret no longer holds the login", nil
	} else if err != nil {
		return "", err
	}
	master, err := u.master(ctx, c)
	if isAny(err, secret.ErrGone, secret.ErrNoValue, target.ErrGone, database.ErrIncomplete) {
		return "the master secret no longer names a database", nil
	} else if err != nil {
		return "", err
	}
	if keys := v.Differences(u.keys(master)); len(keys) > 0 {
		return "the secret and the master's differ in " + strings.Join(keys, ", "), nil
	}
	return "", nil
}

// ServerDeleted reports whether AWS says that the user's server no longer exists. It does not connect to it.
func (u *User) ServerDeleted(ctx context.Context, c *rotation.Client) bool {
	for _, id := range []string{u.SecretARN, u.MasterARN} {
		info, v, err := c.Read(ctx, id)
		if errors.Is(err, target.ErrGone) || err == nil && target.Deleted(ctx, c.AWS, target.Named(info.ARN, v.Document)) {
			return true
		}
	}
	return false
}

func isAny(err error, kinds ...error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

func (j *job) check(ctx context.Context) (string, error) {
	u := &j.User
	master, err := u.master(ctx, j.Client)
	if err != nil {
		return "", err
	}
	session, err := j.OpenMaster(ctx, master)
	if errors.Is(err, database.ErrNoDatabase) {
		return DatabaseGone, nil
	} else if err != nil {
		return "", err
	}
	defer session.Close()
	if exists, err := session.Exists(ctx, u.Name); err != nil || !exists {
		return "the user is gone", err
	}
	for _, g := range u.grantsIn(master.Login.Database) {
		if held, err := session.Holds(ctx, u.Name, g); err != nil || !held {
			return "the user lacks " + g.String(), err
		}
	}
	v, err := j.Secrets.Get(ctx, u.SecretARN, secret.Current)
	if err != nil {
		return "", err
	}
	if refused, err := j.refused(ctx, v.Document); err != nil || refused {
		return "the database refuses the secret's password", err
	}
	return "", nil
}

// refused reports whether the database turns a secret's login down, other than
// because a rotation has just changed it.
func (j *job) refused(ctx context.Context, doc secret.Document) (bool, error) {
	login, err := database.ParseLogin(doc)
	if err != nil {
		return false, err
	}
	if err := j.Dialer.Check(ctx, login); !errors.Is(err, database.ErrDenied) {
		return false, err
	}
	for _, label := range []string{secret.Pending, secret.Current} {
		v, err := j.Secrets.Get(ctx, j.User.SecretARN, label)
		if err != nil || v.Text(secret.Username) != login.User || v.Text(secret.Password) == doc.Text(secret.Password) {
			continue
		}
		login.Password = v.Text(secret.Password)
		if j.Dialer.Check(ctx, login) == nil {
			return false, nil
		}
	}
	return true, nil
}
