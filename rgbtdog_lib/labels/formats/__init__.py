"""One reader for each format that dog keypoints come in."""
