-- Fills the tables of a new shop, for timing. Set @size first, to at most 1,000,000, and start the nodes afterwards.
-- It makes that many accounts and orders, a tenth as many goods and a hundredth as many past sales, of 50 orders each.
-- The other half of the orders are in one open sale, the last. The account with the external id `c1` bought in every sale.
SET @past = @size DIV 100, @open = @size DIV 100 + 1, @now = UTC_TIMESTAMP();

CREATE TABLE numbers (n BIGINT UNSIGNED PRIMARY KEY);
INSERT INTO numbers
WITH RECURSIVE digits (d) AS (SELECT 0 UNION ALL SELECT d + 1 FROM digits WHERE d < 999)
SELECT high.d * 1000 + low.d + 1 FROM digits high, digits low WHERE high.d * 1000 + low.d < @size ORDER BY 1;

INSERT INTO accounts (id, login, external_id)
SELECT 100 + n, IF(n % 2, NULL, CONCAT('user', n, '@example.com')), IF(n % 2, CONCAT('c', n), NULL) FROM numbers;

INSERT INTO goods (id, sku, name, price, description)
SELECT n, CONCAT('SKU-', n), CONCAT('Goods ', n), 1000 + n % 9000, REPEAT('A line about them. ', 1 + n % 20)
FROM numbers WHERE n <= @size DIV 10;

INSERT INTO sales (id, goods_id, price, stock, starts_at, ends_at, seq)
SELECT n, 1 + n * 7 % (@size DIV 10), 500, IF(n = @open, @size, 60), @now - INTERVAL @open - n + 3 HOUR,
    IF(n = @open, @now + INTERVAL 1 YEAR, @now - INTERVAL @open - n + 2 HOUR), 1
FROM numbers WHERE n <= @open;

INSERT INTO orders (id, sale_id, buyer_id, quantity, unit_price, status, released, seq, created_at)
SELECT sale * 1000000000 + place, sale, IF(place = 1, 101, 102 + (sale * 7919 + place * 104729) % (@size - 1)), 1, 500,
    CASE WHEN place % 10 = 0 THEN 'expired' WHEN sale = @open AND place % 10 < 5 THEN 'unpaid' ELSE 'paid' END,
    place % 10 = 0, 1, @now - INTERVAL @open - sale + 3 HOUR + INTERVAL place * 100 MICROSECOND
FROM (
    SELECT IF(n <= @past * 50, (n - 1) DIV 50 + 1, @open) AS sale, IF(n <= @past * 50, (n - 1) % 50 + 1, n - @past * 50) AS place
    FROM numbers
) each_order;

UPDATE sales JOIN (SELECT sale_id, COUNT(*) AS made, SUM(NOT released) AS held FROM orders GROUP BY sale_id) counted ON sale_id = id
SET orders = made, sold = held, leftover = IF(id = @open, NULL, stock - held);

INSERT INTO payments (payment_id, order_id, amount, status) SELECT CONCAT('pay_', id), id, 500, 'applied' FROM orders WHERE status = 'paid';

INSERT INTO deliveries (order_id, name, phone, address)
SELECT id, CONCAT('Name ', buyer_id % 5000), 13800000000 + buyer_id, CONCAT(buyer_id, ' High Street') FROM orders WHERE status = 'paid';

INSERT INTO order_history (order_id, status, actor, reason) SELECT id, status, 'system', '' FROM orders WHERE status <> 'unpaid';

DROP TABLE numbers;
