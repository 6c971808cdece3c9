package tables

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// Schema is one package's tables. Each statement can be run again with no effect.
type Schema struct {
	Name       string
	Version    int
	Statements []string // as Set.SQL returns them
}

const versionsTable = "CREATE TABLE IF NOT EXISTS {schema_versions} (name varchar(64) PRIMARY KEY, version integer NOT NULL) {ENGINE}"

// Table returns the statements for a table with an index on each further list of columns.
func (s *Set) Table(name, columns string, indexes ...string) []string {
	var after []string
	for i, index := range indexes {
		indexName := fmt.Sprintf("%s%s_index%d", s.prefix[strings.Index(s.prefix, ".")+1:], name, i+1)
		if s.dialect == mysql { // which has no CREATE INDEX IF NOT EXISTS
			columns += fmt.Sprintf(", INDEX %s (%s)", indexName, index)
		} else {
			after = append(after, s.SQL(fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON {%s} (%s)", indexName, name, index)))
		}
	}
	return append([]string{s.SQL(fmt.Sprintf("CREATE TABLE IF NOT EXISTS {%s} (%s) {ENGINE}", name, columns))}, after...)
}

func (s *Set) statements(schema Schema) []string {
	record := s.InsertNew(fmt.Sprintf("{schema_versions} (name, version) VALUES ('%s', %d)", schema.Name, schema.Version))
	return slices.Concat([]string{s.SQL(versionsTable)}, schema.Statements, []string{record})
}

// Script returns what Create runs.
func (s *Set) Script(schema Schema) string {
	var script strings.Builder
	for _, statement := range s.statements(schema) {
		script.WriteString(strings.TrimSpace(statement) + ";\n")
	}
	return script.String()
}

// Create makes the tables unless they are there. Several processes may call it at once.
func (s *Set) Create(ctx context.Context, schema Schema) error {
	if s.DB == nil {
		return fmt.Errorf("%s: Database.DB is nil", schema.Name)
	}
	// Even with IF NOT EXISTS, creating an index waits for open transactions, and holds up new ones.
	var version int
	err := s.DB.QueryRowContext(ctx, s.SQL("SELECT version FROM {schema_versions} WHERE name = ?"), schema.Name).Scan(&version)
	switch {
	case err == nil && version == schema.Version:
		return nil
	case err == nil:
		return fmt.Errorf("%s: the tables have version %d, and this release knows only version %d", schema.Name, version, schema.Version)
	}
	statements := s.statements(schema)
	if s.dialect == postgres { // where IF NOT EXISTS fails in a race
		statements = slices.Insert(statements, 0, "SELECT pg_advisory_xact_lock(hashtext('reseq schema'))")
	}
	if s.dialect == sqlite { // where a transaction that has read fails at once, rather than wait for a writer
		err = execute(ctx, s.DB, statements)
	} else {
		err = s.Transact(ctx, func(tx *sql.Tx) error { return execute(ctx, tx, statements) })
	}
	if err != nil {
		return fmt.Errorf("%s: creating the tables: %w", schema.Name, err)
	}
	return nil
}

type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func execute(ctx context.Context, on executor, statements []string) error {
	for _, statement := range statements {
		if _, err := on.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
