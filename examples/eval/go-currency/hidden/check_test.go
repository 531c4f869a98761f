package currency

import "testing"

func TestCheckSymbol(t *testing.T) {
	items := []Item{{Name: "Tea", Cents: 305}, {Name: "Cake", Cents: 450}}
	for _, c := range []struct{ got, want string }{
		{Price(1250, "€"), "€12.50"},
		{Price(5, "$"), "$0.05"},
		{Line(items[0], "£"), "Tea £3.05"},
		{Receipt(items, "€"), "Tea €3.05\nCake €4.50\nTotal €7.55"},
		{Receipt(nil, "$"), "Total $0.00"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
