package main

import (
	"context"
	"net/http"
	"regexp"

	"github.com/google/uuid"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
)

const warehouse = "main"

var priceFormat = regexp.MustCompile(`^\d{1,9}(\.\d\d?)?$`)

type productEdit struct {
	Name  string `json:"name"`
	Price string `json:"price"`
}

func (p productEdit) check() error {
	if !isText(p.Name, 255) || !priceFormat.MatchString(p.Price) {
		return invalid(`a product needs a name of up to 255 characters, and a price such as "9.50"`)
	}
	return nil
}

type newProduct struct {
	productEdit
	SKU   string `json:"sku"`
	Stock int32  `json:"stock"`
}

func (p newProduct) check() error {
	if !isText(p.SKU, 64) || p.Stock < 0 {
		return invalid("a product needs an SKU of up to 64 characters, and a stock of 0 or more")
	}
	return p.productEdit.check()
}

func replyWithProduct(w http.ResponseWriter, status int, p shop.Product) {
	w.Header().Set("ETag", etag(p.Version))
	reply(w, status, map[string]string{"id": p.ID.String(), "sku": p.SKU, "name": p.Name, "price": p.Price})
}

func (a api) createProduct(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[newProduct](r)
	if err != nil {
		return err
	}
	var product shop.Product
	err = a.store.Tx(r.Context(), func(ctx context.Context, tx *shop.Tx) (err error) {
		if product, err = tx.Products.Insert(ctx, shop.InsertProductParams{SKU: body.SKU, Name: body.Name, Price: &body.Price}); err != nil {
			return err
		}
		_, err = tx.Stocks.Insert(ctx, shop.InsertStockParams{ProductID: product.ID, Warehouse: warehouse, Quantity: &body.Stock})
		return err
	})
	if err == nil {
		w.Header().Set("Location", "/products/"+product.ID.String())
		replyWithProduct(w, http.StatusCreated, product)
	}
	return err
}

func (a api) getProduct(w http.ResponseWriter, r *http.Request) error {
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return sqlock.ErrNotFound
	}
	product, err := a.store.Products.Get(r.Context(), id)
	if err == nil {
		replyWithProduct(w, http.StatusOK, product)
	}
	return err
}

func (a api) editProduct(w http.ResponseWriter, r *http.Request) error {
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return sqlock.ErrNotFound
	}
	body, err := decode[productEdit](r)
	if err != nil {
		return err
	}
	version, err := versionInIfMatch(r)
	if err != nil {
		return err
	}
	P := shop.ProductColumns
	product, err := a.store.Products.Patch(r.Context(), id, P.Version.Is(version), P.Name.To(body.Name), P.Price.To(body.Price))
	if err == nil {
		replyWithProduct(w, http.StatusOK, product)
	}
	return err
}
