-- A small ERP, and the feed's two working databases beside it.
CREATE DATABASE IF NOT EXISTS feed_sync CHARACTER SET utf8mb4;
CREATE DATABASE IF NOT EXISTS feed_load CHARACTER SET utf8mb4;
CREATE DATABASE erp CHARACTER SET utf8mb4;
USE erp;
SET NAMES utf8mb4;

CREATE TABLE article (
    id INT PRIMARY KEY,
    number VARCHAR(20) NOT NULL UNIQUE,
    title VARCHAR(100) NOT NULL,
    attributes JSON NULL,
    discontinued BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE price (
    article_id INT PRIMARY KEY,
    gross DECIMAL(10, 2) NOT NULL,
    FOREIGN KEY (article_id) REFERENCES article (id)
);

INSERT INTO article VALUES
    (1, '1001', 'Linen apron', '{"material": "Washed linen", "sizes": ["S", "M", "L"]}', FALSE),
    (2, '1002', 'Cast-iron pan', '{"material": "Cast iron"}', FALSE),
    (3, '1003', '紫砂壶', NULL, FALSE),
    (4, '1004', 'Egg timer', NULL, TRUE);
INSERT INTO price VALUES (1, 39.90), (2, 54.00), (3, 128.00), (4, 4.50);
