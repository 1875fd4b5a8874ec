package release

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each wrong use has a right one beside it, which shows that nothing else is wrong with it.
var misuses = [][2]string{
	{"tx.Commit()", "tx.SQL()"},
	{"tx.Rollback()", "tx.SQL()"},
	{"store.Stocks.Lock(ctx, key)", "tx.Stocks.Lock(ctx, key)"},
	{"store.Stocks.LockMany(ctx, nil)", "tx.Stocks.LockMany(ctx, nil)"},
	{`pessimistic.LockName(ctx, runner, "a")`, `pessimistic.LockName(ctx, tx, "a")`},
	{`pessimistic.LockName(ctx, tx.SQL(), "a")`, `pessimistic.LockName(ctx, tx.Tx, "a")`},
	{"store.Jobs.Update(ctx, shop.Job{})", "store.Orders.Update(ctx, shop.Order{})"},
	{`store.Stocks.Patch(ctx, key, P.Name.To("a"))`, "store.Stocks.Patch(ctx, key, S.Quantity.To(1))"},
	{"store.Stocks.DeleteByKey(ctx, key, S.Quantity.To(1))", "store.Stocks.DeleteByKey(ctx, key, S.Quantity.Is(1))"},
	{`S.Quantity.To("1")`, "S.Quantity.To(1)"},
	{"S.Version.To(1)", "S.Version.Is(1)"},
	{`S.Warehouse.To("a")`, `S.Warehouse.Is("a")`},
	{"P.Price.Add(1)", "S.Quantity.Add(1)"},
	{"_ = P.Attributes.Is", "_ = P.Attributes.To"},
	{"tx.Stocks.Lock(ctx, key, retry.ReadOnly())", "tx.Stocks.Lock(ctx, key, pessimistic.Shared)"},
	{`P.Price.Add("1")`, `club.MemberColumns.Balance.Add("1")`},
	{"members.AddBalance(ctx, 1, 1.5)", `members.AddBalance(ctx, 1, "1.5")`},
	{"S.Quantity.BeforeNow()", "P.CreatedAt.BeforeNow()"},
	{"P.UpdatedAt.ToNow(0)", "P.CreatedAt.ToNow(0)"},
	{"P.Price.ToNow(0)", `P.Price.To("1")`},
	{"S.Version.BeforeNow()", "S.Version.AtLeast(1)"},
	{"_ = P.Attributes.In", "_ = P.Name.In"},
	{"optlock.Any(S.Quantity.To(1))", "optlock.Any(S.Quantity.Is(1))"},
	{`optlock.Any(S.Quantity.Is(1), P.Name.Is("a"))`, "optlock.Any(S.Quantity.Is(1), S.Version.Is(1))"},
	{`store.Stocks.PatchMany(ctx, nil, P.Name.To("a"))`, "store.Stocks.PatchMany(ctx, nil, S.Quantity.To(1))"},
	{"store.Stocks.Verify(ctx, shop.Stock{})", "tx.Stocks.With().Verify(ctx, shop.Stock{})"},
	{`store.Products.BySKU.Lock(ctx, "a")`, `tx.Products.With().BySKU.Lock(ctx, "a")`},
	{"members.ByBadge.Get(ctx, 1)", "members.ByBadge.Get(ctx, club.MemberBadgeKey{})"},
	{"_ = store.Orders.GetOrInsert", "_ = store.Products.GetOrInsert"},
	{"_ = club.Store{}.Events.Insert", "_ = club.Store{}.Events.Append"},
	{`set.Read(ctx, "token", nil)`, `set.Read(ctx, replica.After("token"), nil)`},
}

func TestCommonWrongUsesDoNotCompile(t *testing.T) {
	const head = `package misuse
import ("context"; "MODULE/gen/shop"; "MODULE/optlock"; "MODULE/tests/lab/gen/club"; "MODULE/pessimistic"; "MODULE/replica"; "MODULE/retry")
var (ctx context.Context; runner *retry.Runner; store *shop.Store; tx *shop.Tx; set *replica.Set; members club.MemberRepository; key shop.StockKey; P, S = shop.ProductColumns, shop.StockColumns)
`
	text := strings.ReplaceAll(head, "MODULE", "github.com/sqlock/sqlock")
	for _, pair := range misuses {
		text += fmt.Sprintf("func _() { %s }\nfunc _() { %s }\n", pair[0], pair[1])
	}
	file := filepath.Join(t.TempDir(), "misuse.go")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	printed, _ := command(t, root(t), nil, "go", "build", "-gcflags=-e", file).CombinedOutput()
	for i, pair := range misuses {
		line := strings.Count(head, "\n") + 1 + 2*i
		require.Contains(t, string(printed), fmt.Sprintf("misuse.go:%d:", line), pair[0])
		require.NotContains(t, string(printed), fmt.Sprintf("misuse.go:%d:", line+1), pair[1])
	}
}
