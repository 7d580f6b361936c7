"""One small project in each language, all with the same fault.

`price` should add tax to large orders only, but its condition is the wrong way round. So the arm
that would call `with_tax` never runs, and a result that passes with the fix must keep both. `spare`
is dead, and `other` serves only another test.
"""

from typing import NamedTuple

WRONG, RIGHT = "n < 10", "n > 10"


class Sample(NamedTuple):
    tool: str
    command: str
    files: dict[str, str]


SAMPLES = {
    "python": Sample(
        "python3",
        "python3 -m unittest",
        {
            "shop.py": """\
def with_tax(n):
    return n * 2
def spare():
    return 0
def other():
    return 7
def price(n):
    # A comment.
    if n < 10:
        return with_tax(n)
    return n
""",
            "test_shop.py": """\
import unittest
from shop import other, price
class Shop(unittest.TestCase):
    def test_other(self):
        self.assertEqual(other(), 7)
    def test_price(self):
        self.assertTrue(price(20) == 40)
""",
        },
    ),
    "javascript": Sample(
        "node",
        "node --test",
        {
            "shop.mjs": """\
function with_tax(n) {
  return n * 2;
}
export function spare() {
  return 0;
}
export function other() {
  return 7;
}
export function price(n) {
  // A comment.
  if (n < 10) {
    return with_tax(n);
  }
  return n;
}
""",
            "shop.test.mjs": """\
import assert from "node:assert";
import test from "node:test";
import { other, price } from "./shop.mjs";
test("the other one", () => {
  assert.ok(other() === 7);
});
test("large orders", () => {
  assert.ok(price(20) === 40);
});
""",
        },
    ),
    "c": Sample(
        "gcc",
        "gcc -std=c99 -Wall -Werror shop.c check.c -o check && ./check",
        {
            "shop.h": "int spare(void);\nint other(void);\nint price(int n);\n",
            "shop.c": """\
#include "shop.h"
static int with_tax(int n) {
  return n * 2;
}
int spare(void) {
  return 0;
}
int other(void) {
  return 7;
}
int price(int n) {
  /* A comment. */
  if (n < 10) {
    return with_tax(n);
  }
  return n;
}
""",
            "check.c": """\
#include <assert.h>
#include "shop.h"
static void test_other(void) {
  assert(other() == 7);
}
static void test_price(void) {
  int got = price(20);
  assert(got == 40);
}
int main(void) {
  test_other();
  test_price();
  return 0;
}
""",
        },
    ),
    "cpp": Sample(
        "g++",
        "g++ -Wall check.cpp -o check && ./check",
        {
            "shop.hpp": """\
#pragma once
namespace shop {
constexpr int rate() {
  return 2;
}
struct Pricing {
  virtual int price(int n) {
    return n;
  }
};
class Taxed : public Pricing {
 public:
  int price(int n) override;
  int spare() {
    return 0;
  }
 private:
  int with_tax(int n) {
    constexpr int factor = rate();
    return n * factor;
  }
};
inline int Taxed::price(int n) {
  // A comment.
  if (n < 10) {
    return with_tax(n);
  }
  return n;
}
}
""",
            "check.cpp": """\
#include <cassert>
#include "shop.hpp"
int main() {
  shop::Taxed taxed;
  shop::Pricing &pricing = taxed;
  assert(pricing.price(20) == 40);
}
""",
        },
    ),
    "rust": Sample(
        "rustc",
        "rustc --test lib.rs -o check && ./check",
        {
            "shop.rs": """\
fn with_tax(n: i32) -> i32 {
    n * 2
}
pub const fn spare() -> i32 {
    0
}
pub fn other() -> i32 {
    7
}
pub fn price(n: i32) -> i32 {
    // A comment.
    if n < 10 {
        return with_tax(n);
    }
    n
}
""",
            "lib.rs": """\
pub mod shop;
#[cfg(test)]
mod tests {
    use super::shop::other;
    use super::shop::price;
    #[test]
    fn seven() {
        assert!(other() == 7);
    }
    #[test]
    fn large_orders() {
        assert!(price(20) == 40);
    }
}
""",
        },
    ),
    "go": Sample(
        "go",
        "go test",
        {
            "go.mod": "module shop\n",
            "shop.go": """\
package shop
import "strings"
func with_tax(n int) int {
	return n * 2
}
func spare() string {
	return strings.ToLower("A")
}
func other() int {
	return 7
}
func price(n int) int {
	// A comment.
	if n < 10 {
		return with_tax(n)
	}
	return n
}
""",
            "shop_test.go": """\
package shop
import "testing"
func TestOther(t *testing.T) {
	if other() != 7 {
		t.Error("not seven")
	}
}
func TestPrice(t *testing.T) {
	got := price(20)
	if got != 40 {
		t.Error("wrong price")
	}
}
""",
        },
    ),
    "java": Sample(
        "javac",
        "javac -J-XX:TieredStopAtLevel=1 *.java && java -ea Check",
        {
            "Shop.java": """\
class Shop {
  static int with_tax(int n) {
    return n * 2;
  }
  static int spare() {
    return 0;
  }
  static int other() {
    return 7;
  }
  static int price(int n) {
    // A comment.
    if (n < 10) {
      return with_tax(n);
    }
    return n;
  }
}
""",
            "Check.java": """\
class Check {
  public static void main(String[] words) {
    assert Shop.other() == 7;
    assert Shop.price(20) == 40 : "wrong price";
  }
}
""",
        },
    ),
    "ruby": Sample(
        "ruby",
        "ruby check.rb",
        {
            "shop.rb": """\
module Shop
  def self.with_tax(n)
    n * 2
  end
  def self.spare
    0
  end
  def self.other
    7
  end
  def self.price(n)
    # A comment.
    if n < 10
      return with_tax(n)
    end
    n
  end
end
""",
            "check.rb": """\
require_relative "shop"
raise "not seven" unless Shop.other() == 7
got = Shop.price(20)
raise "wrong price" unless got == 40
""",
        },
    ),
    "php": Sample(
        "php",
        "php check.php",
        {
            "shop.php": """\
<?php
declare(strict_types=1);
function with_tax($n) {
  return $n * 2;
}
function spare() {
  return 0;
}
function other() {
  return 7;
}
function price($n) {
  // A comment.
  if ($n < 10) {
    return with_tax($n);
  }
  return $n;
}
""",
            "check.php": """\
<?php
require "shop.php";
if (other() != 7) {
  throw new Exception("not seven");
}
$got = price(20);
if ($got != 40) {
  throw new Exception("wrong price");
}
""",
        },
    ),
    "lua": Sample(
        "lua5.4",
        "lua5.4 check.lua",
        {
            "shop.lua": """\
local function with_tax(n)
  return n * 2
end
function spare()
  return 0
end
function other()
  return 7
end
function price(n)
  -- A comment.
  if n < 10 then
    return with_tax(n)
  end
  return n
end
""",
            "check.lua": """\
require("shop")
assert(other() == 7, "not seven")
assert(price(20) == 40, "wrong price")
""",
        },
    ),
    "shell": Sample(
        "bash",
        "bash check.sh",
        {
            "shop.sh": """\
with_tax() {
  echo $(($1 * 2))
}
spare() {
  echo 0
}
other() {
  echo 7
}
price() {
  # A comment.
  n=$1
  if ((n < 10)); then
    with_tax "$n"
  else
    echo "$n"
  fi
}
""",
            "check.sh": """\
. ./shop.sh
got=$(other)
if [ "$got" != 7 ]; then
  echo "FAIL: not seven"
  exit 1
fi
got=$(price 20)
if [ "$got" != 40 ]; then
  echo "FAIL: wrong price"
  exit 1
fi
""",
        },
    ),
    # carve has neither a grammar nor marks for this one.
    "perl": Sample(
        "perl",
        "perl check.pl",
        {
            "shop.pl": """\
sub with_tax {
  return $_[0] * 2;
}
sub spare {
  return 0;
}
sub price {
  # A comment.
  my $n = shift;
  if ($n < 10) {
    return with_tax($n);
  }
  return $n;
}
1;
""",
            "check.pl": """\
require "./shop.pl";
my $got = price(20);
die "wrong price" unless $got == 40;
""",
        },
    ),
}

# For the languages without marks. No compiler is needed, since the names alone decide.
_TYPED = """\
{open}
  {fun} with_tax({n}){result} {{
    return n * 2;
  }}
  {fun} spare(){result} {{
    return 0;
  }}
  {fun} price({n}){result} {{
    if (n < 10) {{
      return with_tax(n);
    }}
    return n;
  }}
  {main} {{
    assert(price(20) == 40);
  }}
}}
"""
UNTRACED = {
    f"shop.{suffix}": _TYPED.format(open=opening, fun=fun, n=n, result=result, main=main)
    for suffix, opening, fun, n, result, main in (
        ("cs", "class Shop {", "static int", "int n", "", "static void Main()"),
        ("kt", "object Shop {", "fun", "n: Int", ": Int", "fun main()"),
        ("scala", "object Shop {", "def", "n: Int", ": Int =", "def main(): Unit ="),
        ("swift", "struct Shop {", "static func", "_ n: Int", " -> Int", "static func main()"),
    )
}
