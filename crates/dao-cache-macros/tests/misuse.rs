#[test]
fn a_misused_attribute_is_an_error_that_points_at_it_and_says_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
