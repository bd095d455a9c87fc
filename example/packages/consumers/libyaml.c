#include <yaml.h>

int main(void) {
  yaml_parser_t parser;
  yaml_document_t document;
  yaml_parser_initialize(&parser);
  yaml_parser_set_input_string(&parser, (const unsigned char *)"a: 1", 4);
  return !yaml_parser_load(&parser, &document) || yaml_document_get_root_node(&document)->type != YAML_MAPPING_NODE;
}
