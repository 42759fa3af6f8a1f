// Catch2 2 is a header, which one file must compile. Catch2 3 brings its `main` in a library.
#if !__has_include(<catch2/catch_test_macros.hpp>)
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
#endif
