package currency

// Item is something that was bought.
type Item struct {
	Name  string
	Cents int
}

// Line returns an item's line on a receipt.
func Line(item Item, symbol string) string {
	return item.Name + " " + Price(item.Cents, symbol)
}

// Receipt lists the items and their total.
func Receipt(items []Item, symbol string) string {
	text, total := "", 0
	for _, item := range items {
		text += Line(item, symbol) + "\n"
		total += item.Cents
	}
	return text + "Total " + Price(total, symbol)
}
