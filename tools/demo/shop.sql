-- The work that the demo profiles: load a shop's orders, index them, and count the best customers.
CREATE TABLE customers (id INTEGER PRIMARY KEY, city TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, price REAL);
CREATE INDEX by_customer ON orders (customer, price);
CREATE VIEW numbers AS WITH RECURSIVE n(i) AS
    (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 800000) SELECT i FROM n;
INSERT INTO customers SELECT i, 'city ' || (i % 97) FROM numbers LIMIT 50000;
INSERT INTO orders SELECT i, 1 + i * 7919 % 50000, i * 104729 % 9973 / 100.0 FROM numbers;
SELECT count(*) || ' customers spent over 800' FROM
    (SELECT 1 FROM customers c JOIN orders o ON o.customer = c.id
        GROUP BY c.id HAVING sum(o.price) > 800);
