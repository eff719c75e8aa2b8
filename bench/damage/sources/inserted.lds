SECTIONS { .extra : { mark = .; QUAD(mark) } } INSERT AFTER .text;
VERSION { V1 { global: value; }; }
