const [box] = arguments;
if (box.select) box.select();
else getSelection().selectAllChildren(box);
return box.contains(box.getRootNode().activeElement);
