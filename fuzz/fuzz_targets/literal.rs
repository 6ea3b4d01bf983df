#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| fitout_fuzz::literal(text));
