use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook};

use crate::world::*;

const CLEAN: &str =
    "sku,name,list_price,since\n007,Café,1234.5,2024-01-31\n010,\"Tea, green\",0.25,2024-02-01\n011,,3,\n";
const WANTED: [&str; 3] = ["007|Café|1234.500|2024-01-31", "010|Tea, green|0.250|2024-02-01", "011|NULL|3.000|NULL"];

async fn world() -> World {
    let world = World::new().await;
    world
        .load
        .sql("CREATE TABLE t (id SERIAL, sku VARCHAR(9) NOT NULL, name TEXT, list_price DECIMAL(9, 3), since DATE)")
        .await;
    world
}

fn config(settings: &str) -> String {
    format!("load.files: [{{table: t, path: file\n{settings}}}]")
}

async fn reads(world: &World, bytes: impl AsRef<[u8]>, settings: &str) {
    world.write("file", &bytes);
    let shown = String::from_utf8_lossy(bytes.as_ref()).chars().take(300).collect::<String>();
    run(&world.feed(&config(settings))).await.unwrap_or_else(|error| panic!("{error}\n{shown}"));
    assert_eq!(world.load.rows("SELECT sku, name, list_price, since FROM t ORDER BY sku").await, WANTED, "{shown}");
}

#[tokio::test]
async fn a_file_as_people_save_it_gives_the_clean_files_rows() {
    let world = world().await;
    let (header, body) = CLEAN.split_once('\n').unwrap();
    let german = "SKU;Name;List Price;Since\n007;Café;1.234,50 €;31.01.2024\n010;Tea, green;0,25;01.02.2024\n011;;3;\n";
    for text in [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\n"),
        format!(" SKU , Name ,List-Price,SINCE\n{body}"),
        format!("Price list, spring\nname\n\n,,,\n{header}\n\n{body},,,\n \n"),
        CLEAN.replacen("010", &format!("{header}\n010"), 1),
        body.into(),
        CLEAN.replacen("010", &format!("{}\n010", header.to_uppercase()), 1),
        format!("{CLEAN}Total,,1237.75,\n"),
        german.into(),
        german.replace(';', "\t"),
        format!("sep=;\n{german}"),
        german.split_once('\n').unwrap().1.into(),
        "since,list_price,name,sku\n1/31/2024,\"1,234.50\",Café,=\"007\"\n2/1/2024,.25,\"Tea, green\",010\n,3,,011"
            .into(),
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
        CLEAN.replace("2024-01-31", "2024年1月31日").replace("2024-02-01", "1-Feb-2024"),
    ] {
        reads(&world, text, "").await;
    }
    reads(&world, format!("Item,,Cost,\n{body}"), "header: true, columns: [sku, name, list_price, since]").await;
    reads(&world, CLEAN.replace("2024-01-31", "1/31/24").replace("2024-02-01", "2/1/24"), "date_order: mdy").await;
    reads(
        &world,
        encoding_rs::GBK.encode(&CLEAN.replace("sku,name", "货号,名称")).0,
        "charset: GBK, rename { 货号: sku, 名称: name }",
    )
    .await;
    reads(&world, format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(), "").await;
}

#[tokio::test]
async fn what_is_ambiguous_is_named_with_the_setting_that_settles_it() {
    let world = world().await;
    let body = CLEAN.split_once('\n').unwrap().1;
    for (bytes, words, settings) in [
        (
            CLEAN.replace("2024-01-31", "2024/1/31").replace("2024-02-01", "01/02/2024").into_bytes(),
            &["row 3, column `since`", "01/02/2024", "date_order"][..],
            "date_order: dmy",
        ),
        (encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(), &["line 2", "not UTF-8", "charset"], "charset: latin1"),
        (
            format!("code,title,cost,day\n{body}").into(),
            &["line 1", "rename", "header: false"],
            "header: true, columns: [sku, name, list_price, since]",
        ),
        (CLEAN.replace('\n', ",x\n").into(), &["no column \"x\"", "ignore"], "ignore: [X]"),
        (
            body.replace('\n', ",x\n").replace(",x", ",x,y").into(),
            &["no header", "columns"],
            "columns: [sku, name, list_price, since, a, b], ignore: [a, b]",
        ),
    ] {
        world.write("file", &bytes);
        world.refuses(&config(""), words).await;
        reads(&world, bytes, settings).await;
    }
    world.write("file", "sku;list_price\nA;1.234\n");
    world.refuses(&config(""), &["row 2, column `list_price`", "decimal_mark"]).await;
    for (mark, price) in [(".", "1.234"), (",", "1234.000")] {
        world.run(&config(&format!("decimal_mark: \"{mark}\""))).await;
        assert_eq!(world.load.rows("SELECT list_price FROM t").await, [price]);
    }
}

#[tokio::test]
async fn a_damaged_file_is_refused_and_the_last_load_stays() {
    let world = world().await;
    reads(&world, CLEAN, "").await;
    for (bytes, words) in [
        (&b"sku,name\r\nA,\"open\r\nB,b\r\nC,c\r\n"[..], &["quote that opens on line 2"][..]),
        (b"sku,name\r\n\r\nA,a\r\nB,b,c\r\n", &["row 4 has 3 cells"]),
        (b"sku,name,since\nA,a,\nB,b", &["row 3 has 2 cells"]),
        (b"sku,name,Name\nA,a,b\n", &["twice"]),
        (b"sku,list_price\nA,1.5\nB,\"2,5\"\nC,1.234\n", &["row 4", "decimal_mark"]),
        (b"sku,name\nB,\"12 inch\nC,pipe\nD,\"Big\" pot\n", &["quote that opens on line 2"]),
        (b"sku,name\nA,x\nName,SKU\ny,B\n", &["line 3 is a second header"]),
        (b"A,x,1\nsku,name,list_price\nB,y,2\n", &["line 1 looks like data"]),
        (b"sku;list_price\n10.01;1.000\n", &["decimal_mark"]),
        (b"sku,name\nA,4.00638E+12\n", &["shortened"]),
        (b"PK\x03\x04 and no more", &["not a whole .xlsx"]),
        (b"\xd0\xcf\x11\xe0", &["save it as .xlsx"]),
    ] {
        world.write("file", bytes);
        world.refuses(&config(""), words).await;
    }
    assert_eq!(world.load.rows("SELECT COUNT(*) FROM t").await, ["3"]);
}

#[tokio::test]
async fn a_workbook_gives_what_its_cells_show() {
    let (world, mut book) = (world().await, Workbook::new());
    book.add_worksheet().set_hidden(true).write(0, 0, "old notes").unwrap();
    let sheet = book.add_worksheet().set_active(true).set_name("Prices").unwrap();
    sheet.write(0, 1, "Spring prices").unwrap().write_row(2, 1, ["SKU", "Name", "List price", "Since"]).unwrap();
    sheet
        .write_with_format(3, 1, 7, &Format::new().set_num_format("000;@"))
        .unwrap()
        .write(3, 2, "Café")
        .unwrap()
        .write(3, 3, 1234.5)
        .unwrap();
    sheet
        .write_with_format(
            3,
            4,
            ExcelDateTime::from_ymd(2024, 1, 31).unwrap(),
            &Format::new().set_num_format("dd/mm/yy"),
        )
        .unwrap();
    sheet.write_row(5, 1, ["010", "Tea, green "]).unwrap().write(5, 4, "1 Feb 2024").unwrap();
    sheet.write(5, 3, Formula::new("0.35-0.1").set_result((0.35f64 - 0.1).to_string())).unwrap();
    sheet.write(6, 1, "011").unwrap().write(6, 3, 3).unwrap();
    reads(&world, book.save_to_buffer().unwrap(), "").await;
    world.refuses(&config("sheet: Other"), &["Prices"]).await;

    let mut book = Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, ["sku", "name", "notes"]).unwrap();
    sheet
        .write_with_format(1, 0, 417, &Format::new().set_num_format("\"A\"000\\-00"))
        .unwrap()
        .write(1, 1, 1_234_567_890_123_456f64)
        .unwrap();
    sheet.write(1, 2, Formula::new("1/0").set_result("#DIV/0!")).unwrap();
    world.write("file", book.save_to_buffer().unwrap());
    world.run(&config("ignore: [notes]")).await;
    assert_eq!(world.load.rows("SELECT sku, name FROM t").await, ["A004-17|1234567890123456"]);
    world.refuses(&config(""), &["row 2, column 3", "#DIV/0!"]).await;

    let mut book = Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, ["sku", "list_price"]).unwrap();
    sheet.write(1, 0, "A").unwrap().write(1, 1, Formula::new("2*5")).unwrap();
    world.write("file", book.save_to_buffer().unwrap());
    world.refuses(&config(""), &["row 2, column 2", "never calculated"]).await;
}
