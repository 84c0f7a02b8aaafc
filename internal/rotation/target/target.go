// Package target finds the connection details of a database in RDS, DocumentDB or Redshift.
package target

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/smithy-go"

	"github.com/corbel-iac/corbel/internal/rotation/secret"
)

// The keys by which a secret names the database it is attached to.
const (
	instanceKey  = "dbInstanceIdentifier"
	clusterKey   = "dbClusterIdentifier"
	namespaceKey = "namespaceName"
)

// A proxy has keys of its own, beside its database's. It knows only a secret's
// current value, so rotation must go on reaching the database itself.
const (
	proxyKey     = "dbProxyName"
	proxyHostKey = "proxyHost"
	proxyPortKey = "proxyPort"
)

// IdentityKeys lists the keys that name a database. A secret has at most one.
var IdentityKeys = []string{instanceKey, clusterKey, namespaceKey}

// ErrGone reports a database that does not exist.
var ErrGone = errors.New("it does not exist")

// A Database is an instance, a cluster, an RDS Proxy or a Redshift Serverless namespace.
type Database struct {
	ARN               string
	IdentityKey, Name string
	Engine            string // as rotation functions name it
	Host              string
	Port              int32
	DBName            string
	MasterUsername    string
	// ManagedSecret is the ARN of the master secret, if AWS manages it.
	ManagedSecret string
}

// Keys returns what attaching the database puts in a secret.
func (d Database) Keys() secret.Document {
	port := []byte(strconv.Itoa(int(d.Port)))
	if d.IdentityKey == proxyKey {
		doc := secret.Document{proxyPortKey: port}
		doc.Set(proxyHostKey, d.Host)
		doc.Set(proxyKey, d.Name)
		return doc
	}
	doc := secret.Document{secret.Port: port}
	doc.Set(secret.Engine, d.Engine)
	doc.Set(secret.Host, d.Host)
	doc.Set(d.IdentityKey, d.Name)
	if d.DBName != "" {
		doc.Set(secret.DBName, d.DBName)
	}
	return doc
}

// Engine maps an engine as RDS names it to the name that rotation functions accept.
func Engine(name string) (string, error) {
	switch name {
	case "postgres", "aurora-postgresql", "mysql", "aurora-mysql", "mariadb", "redshift", "mongo":
		return name, nil
	case "aurora":
		return "aurora-mysql", nil
	case "docdb":
		return "mongo", nil
	}
	family, _, _ := strings.Cut(strings.TrimPrefix(name, "custom-"), "-")
	if family == "oracle" || family == "sqlserver" || family == "db2" {
		return family, nil
	}
	return "", fmt.Errorf("engine %q is none of postgres, aurora-postgresql, mysql, aurora-mysql, mariadb, oracle-*, sqlserver-*, db2-*, redshift and docdb", name)
}

// A Ref is the parsed ARN of a database.
type Ref struct {
	arn.ARN
	name string
	find func(context.Context, aws.Config, string) ([]Database, error)
}

// Parse checks that an ARN is of a kind that can be attached.
func Parse(text string) (Ref, error) {
	a, err := arn.Parse(text)
	kind, name, _ := strings.Cut(strings.Replace(a.Resource, "/", ":", 1), ":")
	ref := Ref{ARN: a, name: name}
	switch a.Service + " " + kind {
	case "rds db":
		ref.find = instances
	case "rds cluster":
		ref.find = clusters
	case "redshift cluster":
		ref.find = redshiftClusters
	case "redshift-serverless namespace":
		ref.find = namespaces
	case "rds db-proxy":
		ref.find = proxies
	}
	if err != nil || ref.find == nil || name == "" || a.Region == "" {
		return Ref{}, fmt.Errorf("%q is not the ARN of an RDS or DocumentDB instance or cluster, an RDS Proxy, a Redshift cluster or a Redshift Serverless namespace", text)
	}
	return ref, nil
}

// Describe looks a database up, in its ARN's region.
func Describe(ctx context.Context, cfg aws.Config, targetARN string) (Database, error) {
	ref, err := Parse(targetARN)
	if err != nil {
		return Database{}, err
	}
	cfg.Region = ref.Region
	found, err := ref.find(ctx, cfg, ref.name)
	api, isAPI := errors.AsType[smithy.APIError](err)
	if isAPI && strings.Contains(api.ErrorCode(), "NotFound") || err == nil && len(found) == 0 {
		err = ErrGone
	}
	if err != nil {
		return Database{}, fmt.Errorf("database %s: %w", targetARN, err)
	}
	found[0].ARN = targetARN
	return usable(found[0])
}

func usable(d Database) (_ Database, err error) {
	if d.Host == "" || d.Port == 0 {
		return d, fmt.Errorf("database %s has no endpoint yet: try again when it is available", d.Name)
	}
	if d.Engine, err = Engine(d.Engine); err != nil {
		return d, fmt.Errorf("database %s: %w", d.Name, err)
	}
	return d, nil
}

// OfManaged finds the database whose master secret AWS manages as info.
func OfManaged(ctx context.Context, cfg aws.Config, info secret.Info) (Database, error) {
	for _, tag := range []string{"aws:rds:primarydbinstancearn", "aws:rds:primarydbclusterarn"} {
		if named := info.Tags[tag]; named != "" {
			return Describe(ctx, cfg, named)
		}
	}
	home, err := arn.Parse(info.ARN)
	if err != nil {
		return Database{}, err
	}
	cfg.Region = home.Region
	searches := map[string][]func(context.Context, aws.Config, string) ([]Database, error){
		"rds": {clusters, instances}, "redshift": {redshiftClusters, namespaces}, "redshift-serverless": {namespaces},
	}[info.Owner]
	if searches == nil {
		return Database{}, fmt.Errorf("secret %s is not managed by RDS or Redshift", info.Name)
	}
	for _, search := range searches {
		all, err := search(ctx, cfg, "")
		if err != nil {
			return Database{}, fmt.Errorf("finding the database of secret %s: %w", info.Name, err)
		}
		for _, d := range all {
			if d.ManagedSecret != info.ARN {
				continue
			}
			if d.ARN == "" { // Redshift does not report a cluster's ARN
				home.Service = "redshift"
				home.Resource = "cluster:" + d.Name
				d.ARN = home.String()
			}
			return usable(d)
		}
	}
	return Database{}, fmt.Errorf("the database of secret %s: %w", info.Name, ErrGone)
}

// Named returns the ARN of the RDS database that a secret names, or "" if it names none.
func Named(secretARN string, doc secret.Document) string {
	a, err := arn.Parse(secretARN)
	switch {
	case err != nil:
		return ""
	case doc.Text(clusterKey) != "":
		a.Resource = "cluster:" + doc.Text(clusterKey)
	case doc.Text(instanceKey) != "":
		a.Resource = "db:" + doc.Text(instanceKey)
	default:
		return ""
	}
	if before, _, ok := strings.Cut(doc.Text(secret.Host), ".rds.amazonaws.com"); ok {
		a.Region = before[strings.LastIndex(before, ".")+1:] // it need not be the secret's
	}
	a.Service = "rds"
	return a.String()
}

// Deleted reports whether AWS says that a database no longer exists. It is false for "".
func Deleted(ctx context.Context, cfg aws.Config, targetARN string) bool {
	_, err := Describe(ctx, cfg, targetARN)
	return errors.Is(err, ErrGone)
}

// AttachedElsewhere refuses a secret that names a database other than the one
// wanted, or the one whose keys the caller owns.
func AttachedElsewhere(doc, want, owned secret.Document) error {
	const advice = "a secret takes one database, so detach it first or use another secret"
	ours := func(key string) bool { return doc.Text(key) == want.Text(key) || doc.Text(key) == owned.Text(key) }
	if want[proxyKey] != nil || want == nil && owned[proxyKey] != nil {
		if doc.Text(proxyKey) != "" && !ours(proxyKey) {
			return fmt.Errorf("it is attached to another proxy, %q: detach it first or use another secret", doc.Text(proxyKey))
		}
		return nil
	}
	if owned[proxyKey] != nil {
		owned = nil
	}
	for _, key := range IdentityKeys {
		if doc.Text(key) != "" && !ours(key) {
			return fmt.Errorf("it is attached elsewhere (%s is %q): %s", key, doc.Text(key), advice)
		}
	}
	if len(owned) == 0 && doc.Text(secret.Host) != "" && !ours(secret.Host) {
		return fmt.Errorf("it is attached elsewhere (host is %q): %s", doc.Text(secret.Host), advice)
	}
	return nil
}
