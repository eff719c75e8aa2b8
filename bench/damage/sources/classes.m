__attribute__((objc_root_class)) @interface Shape { int side; }
- (int)area;
@end
@implementation Shape
+ (void)load {}
- (int)area { return side; }
@end
@implementation Shape (More)
- (id)twice { return [self area] ? @"text" : (id)0; }
@end
__asm(".linker_option \"-lstub\"\n.text\n.data_region jt32\n.long 0\n.end_data_region");
