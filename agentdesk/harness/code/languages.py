"""The programming languages that are parsed, and the kinds of node that define a symbol in each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    grammar: str  # as ast-grep calls it
    suffixes: str
    scopes: str  # kinds of node whose members are listed too
    leaves: str  # kinds of node whose members are not listed


JS_LEAVES = "function_declaration generator_function_declaration method_definition variable_declarator"
TS_SCOPES = "class_declaration abstract_class_declaration interface_declaration"
TS_LEAVES = f"{JS_LEAVES} type_alias_declaration enum_declaration method_signature abstract_method_signature"
C_LEAVES = "function_definition declaration type_definition enum_specifier union_specifier preproc_function_def"
JAVA_SCOPES = "class_declaration interface_declaration enum_declaration record_declaration"
JAVA_LEAVES = "method_declaration constructor_declaration"
RUST_LEAVES = "function_item function_signature_item struct_item enum_item type_item macro_definition"
PHP_SCOPES = "class_declaration interface_declaration trait_declaration enum_declaration"

LANGUAGES = (
    Language("python", "py pyi", "class_definition", "function_definition"),
    Language("javascript", "js jsx mjs cjs", "class_declaration", f"{JS_LEAVES} assignment_expression"),
    Language("typescript", "ts mts cts", TS_SCOPES, TS_LEAVES),
    Language("tsx", "tsx", TS_SCOPES, TS_LEAVES),
    Language("go", "go", "", "function_declaration method_declaration type_spec type_alias"),
    Language("rust", "rs", "impl_item trait_item mod_item", RUST_LEAVES),
    Language("java", "java", JAVA_SCOPES, JAVA_LEAVES),
    Language("ruby", "rb rake", "class module", "method singleton_method"),
    Language("c", "c", "struct_specifier", C_LEAVES),
    Language("cpp", "h cc cpp cxx hh hpp hxx", "struct_specifier class_specifier", f"{C_LEAVES} field_declaration"),
    Language("csharp", "cs", f"{JAVA_SCOPES} struct_declaration", JAVA_LEAVES),
    Language("php", "php", PHP_SCOPES, "function_definition method_declaration"),
)
BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}
