"""Every language is cut along its syntax, so that hardly any candidate fails to parse."""

import pytest
from ast_grep_py import SgRoot

from carve.languages import LANGUAGES
from carve.search.reading.read import read
from carve.search.reading.syntax import syntax_errors
from carve.search.reading.view import View
from carve.search.settings import Level, Settings

# A sample keeps the lines that are marked with `!`, and loses all others.
SAMPLES = {
    "bash": """
 # A remark.
 unused() {
   echo one
 }
!needed() {
   local count=1
   if [ -n "$1" ]; then
     echo two
   else
!    crash
   fi
   for word in a b; do
     echo "$word"
   done
!}
""",
    "c": """
 #include <stdio.h>
 /* A remark. */
 static int unused(void) {
   return 1;
 }
!void needed(void) {
   int count = 1;
   if (count) {
     two();
   } else {
!    crash();
   }
   while (count--)
     three();
!}
""",
    "cpp": """
 #include <vector>
 namespace outer {
!class Box {
   int unused() {
     return 1;
   }
!  void needed() {
     try {
!      crash();
     } catch (...) {
       two();
     }
     for (auto item : items) {
       three();
     }
!  }
!};
 }
""",
    "csharp": """
 using System;
!class Box {
   int Unused() {
     return 1;
   }
!  void needed() {
     var count = 1;
     foreach (var item in items) {
       if (count > 0) {
         Two();
       } else {
!        crash();
       }
     }
!  }
!}
""",
    "css": """
 /* A remark. */
 .unused {
   color: red;
 }
 @media print {
!  .needed {
     margin: 0;
!    color: crash;
     padding: 0;
!  }
 }
""",
    "go": """
 package main
 import "fmt"
 func unused() int {
   return 1
 }
!func needed() {
   count := 1
   if count > 0 {
     fmt.Println(count)
   } else {
!    crash()
   }
   for range 3 {
     three()
   }
!}
""",
    "java": """
 import java.util.List;
!class Box {
   int unused() {
     return 1;
   }
!  void needed() {
     int count = 1;
     for (int item : items) {
       if (count > 0) {
         two();
       } else {
!        crash();
       }
     }
!  }
!}
""",
    "javascript": """
 import { one } from "./one.js";
 const unused = () => {
   return one;
 };
!function needed() {
   let count = 1;
   for (const item of items) {
     if (count) {
       two();
     } else {
!      crash();
     }
   }
!}
""",
    "json": """
!{
   "unused": [
     1,
     2
   ],
!  "needed": [
     3,
!    "crash"
!  ]
!}
""",
    "kotlin": """
 import java.util.List
 fun unused(): Int {
   return 1
 }
!fun needed() {
   val count = 1
   for (item in items) {
     if (count > 0) {
       two()
     } else {
!      crash()
     }
   }
!}
""",
    "lua": """
 -- A remark.
 local function unused()
   return 1
 end
!function needed()
   local count = 1
   for _, item in ipairs(items) do
     if count > 0 then
       two()
     else
!      crash()
     end
   end
!end
""",
    "php": """
!<?php
 use Some\\Thing;
 function unused() {
   return 1;
 }
!function needed() {
   $count = 1;
   foreach ($items as $item) {
     if ($count) {
       two();
     } else {
!      crash();
     }
   }
!}
""",
    "python": """
 import os
 def unused():
     return 1
!def needed():
     count = 1
     for item in items:
         if count:
             two()
         else:
!            crash()
""",
    "ruby": """
 require "json"
 def unused
   1
 end
!def needed
   count = 1
   while count > 0
     if count > 1
       two
     else
!      crash
     end
   end
!end
""",
    "rust": """
 use std::fmt;
 #[inline]
 fn unused() -> i32 {
     1
 }
!fn needed() {
     let count = 1;
     for item in items {
         if count > 0 {
             two();
         } else {
!            crash();
         }
     }
!}
""",
    "scala": """
 import scala.util.Try
!object Box {
   def unused(): Int = {
     1
   }
!  def needed(): Unit = {
     val count = 1
     while (count > 0) {
       if (count > 1) {
         two()
       } else {
!        crash()
       }
     }
!  }
!}
""",
    "swift": """
 import Foundation
 func unused() -> Int {
   return 1
 }
!func needed() {
   let count = 1
   for item in items {
     if count > 0 {
       two()
     } else {
!      crash()
     }
   }
!}
""",
    "tsx": """
 import React from "react";
 type Unused = {
   one: number;
 };
!function needed() {
   const view = <p>one</p>;
   if (view) {
!    crash(<b />);
   }
!}
""",
    "typescript": """
 import type { One } from "./one.ts";
 interface Unused {
   one: One;
 }
!function needed(): void {
   const count: number = 1;
   try {
!    crash();
   } finally {
     two();
   }
!}
""",
}


def lines_of(text):
    return [line.strip() for line in text.splitlines()]


def parses(text, language):
    nodes = [SgRoot(text, language).root()]
    for node in nodes:
        nodes += node.children()
    # The parser makes up a missing token, and gives it no text.
    return all(node.kind() != "ERROR" and (node.text() or node.is_named()) for node in nodes[1:])


@pytest.mark.parametrize("language", LANGUAGES.values(), ids=LANGUAGES)
def test_a_sample_is_cut_to_its_marked_lines(reduce_files, language):
    marked = SAMPLES[language.name].splitlines()[1:]
    wanted = lines_of("\n".join(line[1:] for line in marked if line[0] == "!"))
    path = f"sample.{language.suffixes.split()[0]}"

    def oracle(files):
        text = files.get(path, b"").decode()
        left = iter(lines_of(text))
        return all(line in left for line in wanted) and parses(text, language.name)

    source = "".join(line[1:] + "\n" for line in marked)
    assert oracle({path: source.encode()})
    result, score = reduce_files({path: source}, oracle)
    assert lines_of(result[path].decode()) == wanted
    assert score.runs <= 30

    # Only the last sweep cuts lines with no regard for syntax, and this level has none.
    tried = []
    reduce_files(
        {path: source}, lambda files: tried.append(files) or oracle(files), level=Level.BLOCKS
    )
    assert all(parses(files[path].decode(), language.name) for files in tried if files)
    assert read(View(path, source.encode(), ()), Settings()).language is language


@pytest.mark.parametrize(
    ("path", "newer", "older"),
    [
        ("a.py", "lazy from os import sep, name\n", "from os import sep, name\n"),
        ("a.py", "lazy import os, sys\n", "import os, sys\n"),
        ("a.py", "x = [*a for a in b]\n", "x = [a for a in b]\n"),
        ("a.py", "x = {\n    **a for a in b\n}\n", "x = {\n    a for a in b\n}\n"),
        ("a.py", 'x = t"""{a}\n\n"""\n', 'x = f"""{a}\n\n"""\n'),
        ("a.py", "try:\n  a()\nexcept A, B:\n  b()\n", "try:\n  a()\nexcept (A, B):\n  b()\n"),
        ("a.js", 'import defer * as a from "a"\n', 'import * as a from "a"\n'),
        ("a.js", "function f() {\n  using a = b()\n}\n", "function f() {\n  const a = b()\n}\n"),
        (
            "a.ts",
            "function f() {\n  await using a = b()\n}\n",
            "function f() {\n  let a = b()\n}\n",
        ),
        ("a.ts", "for (using a of b) {\n  c(a)\n}\n", "for (const a of b) {\n  c(a)\n}\n"),
        # A keyword that no language has yet.
        ("a.py", "sealed class A:\n  b = 1\n", "class A:\n  b = 1\n"),
    ],
)
def test_newer_syntax_is_read_like_its_older_twin(path, newer, older):
    def parts(text):
        outline = read(View(path, f"{text}last()\n".encode(), ()), Settings())
        return [(unit.part, unit.lines, unit.names) for unit in outline.units + outline.comments]

    assert parts(newer) == parts(older)


def test_lazy_imports_are_checked_for_syntax():
    assert syntax_errors(View("a.py", b"lazy import os\nif os:\n    pass\n", ())) == 0
    assert syntax_errors(View("a.py", b"lazy import os\nif os:\n", ())) > 0
